"""Events that lie in no capture are decoded, compared and accounted for by the same code as a capture's."""

import numpy as np
import pytest

import twinrun
from twinrun.captures.events import read_events
from twinrun.captures.log import EventLog
from twinrun.captures.note_kinds import ModuleNote
from twinrun.captures.notes import Notes
from twinrun.captures.ring_source import RingSource
from twinrun.compare.captures import compare_events
from twinrun.generators.calls import declared
from twinrun.generators.closing import make_ledger

PROGRAM = """
    int draw(int bound, const char *why) { return bound / 2; }
    int main() {
        const char *reasons[] = {"map", "battle", "loot"};
        for (int i = 0; i < 3; i++) draw(10 * (i + 1), reasons[i]);
        puts("done");
    }
"""
PROBE = "hooks: {draw: {at: draw, fields: {bound: arg0 as u32, why: {string: arg1}, value: ret as u32}}}"
DRAWS = [(10, "map", 5), (20, "battle", 10), (30, "loot", 15)]
BASE = 0x10000


class MemorySource:
    """An event source that has its rows and bytes in dictionaries, by ring."""

    name, system, places = "the engine", "", []

    def __init__(self, hooks, notes, rows, data, generators=None):
        self.hooks, self.notes, self.generators = hooks, notes, generators or {}
        self._rows, self._data = rows, data

    def count(self, ring):
        return len(self._rows[ring])

    def rows(self, ring, start, stop):
        return np.array(self._rows[ring][start:stop], np.uint64)

    def field_bytes(self, ring, start, size):
        return self._data[ring][start : start + size]

    def damaged(self, cause):
        return twinrun.UsageError(f"{self.name}: {cause}.", "Write it again.")


@pytest.fixture
def capture(lab):
    return twinrun.run(lab.probe(PROBE, PROGRAM)).capture


def engine(capture, draws):
    """Return a source with these draws, from the capture's call site in a module that has another base."""
    (hook,) = capture.request.instrument["hooks"]
    module, _, offset = next(twinrun.events(capture)).caller.rpartition("+")
    entries, exits, text = [], [], b""
    for seq, (bound, why, value) in enumerate(draws):
        text += why.encode()
        entries.append([seq, 1, BASE + int(offset, 16), bound, len(text)])
        exits.append([seq + 1, 1, seq, value])
    notes = Notes([ModuleNote(module, hex(BASE), 1 << 20)])
    rows = {hook["entry"]["ring"]: entries, hook["exit"]["ring"]: exits}
    return MemorySource([hook], notes, rows, {hook["entry"]["fields"][1]["ring"]: text})


def test_a_source_in_memory_with_the_same_calls_equals_the_capture(capture):
    source = engine(capture, DRAWS)
    assert [event.as_json() for event in read_events(EventLog(source))] == [
        event.as_json() | {"caller_function": None} for event in twinrun.events(capture)
    ]
    found = compare_events(capture, source)
    assert (found.differences, found.faults, found.details["events_compared"]) == ((), (), 3)


def test_a_source_in_memory_departs_from_the_capture_at_its_wrong_call(capture):
    def paths(draws):
        return [found.path for found in compare_events(capture, engine(capture, draws)).differences]

    assert paths([DRAWS[0], (20, "battle", 11), DRAWS[2]]) == ["events/draw[1]/value"]
    assert paths([*DRAWS[:2], (30, "lost", 15)]) == ["events/draw[2]/why"]
    assert paths(DRAWS[:2]) == ["events/order[2]", "events/draw"]


def test_the_ledger_of_a_source_in_memory_is_that_of_the_capture_it_copies(request):
    rings = RingSource(twinrun.open_capture(request.path.parents[1] / "captures/format-1-rich"))
    phases = [phase for hook in rings.hooks for phase in (hook["entry"], hook["exit"]) if phase]
    rows = {phase["ring"]: rings.rows(phase["ring"], 0, rings.count(phase["ring"])) for phase in phases}
    data = {}
    for phase in phases:
        for word, field in enumerate(phase["fields"], 3):
            if field["ring"] is not None:
                size = int(rows[phase["ring"]][:, word].max(initial=0))
                data[field["ring"]] = rings.field_bytes(field["ring"], 0, size)
    copy = MemorySource(rings.hooks, rings.notes, rows, data, rings.generators)
    copy.places = rings.places
    ledgers = [make_ledger(EventLog(source), declared(source)).as_json() for source in (rings, copy)]
    assert ledgers[0] == ledgers[1]
    assert ledgers[0]["accounts"]
