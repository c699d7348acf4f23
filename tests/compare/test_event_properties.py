"""The comparison by columns, against a plain one of the calls that the captures were written from."""

import hashlib
import json
import struct
from collections import Counter
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from twinrun.captures.capture import Capture
from twinrun.captures.log import EventLog
from twinrun.compare.captures import compare_events
from twinrun.compare.events import diff_events
from twinrun.probe.load import load_probe
from twinrun.probe.plan import make_plan

PROBE = """
    command: [program]
    hooks:
      f: {at: f, fields: {x: arg0, data: {bytes: arg1, size: arg2, when: exit}}}
      g: {at: g, fields: {x: arg0, data: {bytes: arg1, size: arg2, when: exit}}}
"""
DATA = st.sampled_from(
    [b"", b"\0", b"a", b"a\0", b"12345678", b"123456789", b"x" * 64, b"x" * 65, b"x" * 64 + b"y"]
)
CALL = st.tuples(st.sampled_from("fg"), st.integers(0, 1), DATA | st.none())
"""A hook, its argument, and its bytes at exit or None if it never returns."""
THREADS = st.lists(st.lists(CALL, min_size=1, max_size=6), min_size=1, max_size=3)
_NUMBER = count()
MANIFEST = json.loads((Path(__file__).parents[1] / "captures/format-1/manifest.json").read_bytes())
"""A real manifest, for the keys that these comparisons do not look at."""


@pytest.fixture
def write(lab):
    instrument = make_plan(load_probe(lab.write("probe.yaml", PROBE))).instrument
    hooks = {hook["name"]: hook for hook in instrument["hooks"]}

    def write(threads, random):
        """Interleaves and numbers the threads at random. Calls return at any later time."""
        rings = [bytearray() for _ in instrument["rings"]]
        turns = [index for index, calls in enumerate(threads) for _ in calls]
        random.shuffle(turns)
        waiting, numbers, running = [iter(calls) for calls in threads], {}, []

        def leave(seq, name, thread, row, data):
            exits = hooks[name]["exit"]
            rings[exits["fields"][0]["ring"]] += data
            rings[exits["ring"]] += struct.pack(
                "<4Q", seq, thread, row, len(rings[exits["fields"][0]["ring"]])
            )

        for seq, index in enumerate(turns):
            (name, x, data), thread = next(waiting[index]), numbers.setdefault(index, len(numbers) + 1)
            entries = rings[hooks[name]["entry"]["ring"]]
            running += [(name, thread, len(entries) // 32, data)] * (data is not None)
            entries += struct.pack("<4Q", seq, thread, 0x1000, x)
            while running and (random.random() < 0.5 or seq + 1 == len(turns)):
                leave(seq + 1, *running.pop(random.randrange(len(running))))
        folder = lab.folder / str(next(_NUMBER))
        (folder / "events").mkdir(parents=True)
        files = {
            f"events/{ring['file']}": data for ring, data in zip(instrument["rings"], rings, strict=True)
        }
        for name, data in files.items():
            (folder / name).write_bytes(data)
        sizes = {
            name: {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
            for name, data in files.items()
        }
        return Capture(
            folder, MANIFEST | {"instrument": instrument, "run": MANIFEST["run"] | {"files": sizes}}
        )

    return write


@settings(max_examples=150, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(THREADS, st.none() | CALL, st.sampled_from(["change", "insert", "swap"]), st.randoms())
def test_captures_differ_exactly_when_their_threads_made_other_calls(write, threads, call, how, random):
    others = [list(calls) for calls in threads]
    if call:
        calls = random.choice(others)
        at = random.randrange(len(calls))
        if how == "swap":
            calls[0], calls[at] = calls[at], calls[0]
        else:
            calls[at : at + (how == "change")] = [call]
    found = compare_events(write(threads, random), write(others, random))
    equal = Counter(map(tuple, threads)) == Counter(map(tuple, others))
    assert (not found.differences, found.details["first_divergence"] is None) == (equal, equal)


@settings(max_examples=60, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(DATA, DATA), min_size=1, max_size=20), st.randoms())
def test_bytes_count_as_exact_only_where_they_are_equal(write, pairs, random):
    a, b = (EventLog(write([[("f", 0, pair[side]) for pair in pairs]], random)) for side in (0, 1))
    assert diff_events(a, b).fields["f", "data"].exact == sum(x == y for x, y in pairs)
