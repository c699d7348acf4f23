"""Every reader of the event log, on logs that are damaged in ways that the capture's hashes would catch."""

import contextlib
import io
import shutil
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import twinrun
from support.programs import Lab
from twinrun.captures.events import readers
from twinrun.captures.log import EventLog
from twinrun.captures.walks import WalkReader
from twinrun.compare.captures import compare_events
from twinrun.exports import parquet, rows
from twinrun.structures.compare_walks import compare_walks

SOURCE = r"""
    #include <pthread.h>
    typedef struct { int taken; int *first, *last, *end; } G;
    void seed(G *g, int value) { g->taken = 0; }
    int next(G *g, int bound) { return ++g->taken; }
    int say(G *g, char *text) { return next(g, 3); }
    void *turn(G *g) { say(g, "one"); g->taken++; say(g, 0); return 0; }
    int main(void) {
        int words[2] = {1, 2};
        G g = {0, words, words + 2, words + 2};
        pthread_t thread;
        seed(&g, 70000), turn(&g);
        pthread_create(&thread, 0, (void *)turn, &g), pthread_join(thread, 0);
        puts("done");
    }
"""
PROBE = """
    generators:
      G:
        object: arg0
        index: 0
        seed: {at: seed, value: arg1}
        draws: {next: {at: next, bound: arg1, result: ret}}
        regions: {turn: {at: turn, object: arg0}}
    hooks:
      say:
        at: say
        fields:
          text: {string: arg1}
          amount: f32(arg0)
          words: {bytes: arg0, size: 4, type: u16, when: exit}
          held: {type: u32, walk: {start: arg0+8, compiler: 2012, container: vector, size: 4}}
"""
WORDS = st.sampled_from(
    [0, 1, 2, 5, 1 << 32, 3 << 32, 0xFFFF << 32, 1 << 44, 1 << 62, 1 << 63, (1 << 64) - 1]
)
EDITS = st.tuples(st.integers(0, 99), st.integers(0, 99), WORDS | st.integers(0, (1 << 64) - 1) | st.none())
"""A file, a word in it, and what that becomes. None cuts the file there."""


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("fuzz"))
    return twinrun.run(lab.probe(PROBE, SOURCE), captures=lab.captures).capture


READERS = [
    lambda capture, _: [each.as_json() for each in twinrun.events(capture)],
    lambda capture, _: list(rows.json_lines(readers(EventLog(capture)))),
    lambda capture, _: list(rows.csv_lines(readers(EventLog(capture)), pinned=False)),
    lambda capture, _: parquet.write_parquet(io.BytesIO(), readers(EventLog(capture)), {"pinned": False}),
    lambda capture, _: twinrun.ledger(capture),
    compare_events,
    lambda capture, sound: compare_events(sound, capture),
    lambda capture, sound: compare_walks(capture, sound, None),
]


@settings(max_examples=80, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(EDITS, max_size=3))
def test_a_damaged_log_is_read_or_refused_and_nothing_else(sound, edits):
    folder = shutil.copytree(sound.folder, sound.folder.with_name("damaged"), dirs_exist_ok=True)
    files = sorted((folder / "events").iterdir())
    for number, word, value in edits:
        data = (file := files[number % len(files)]).read_bytes()
        at = 8 * (word % (len(data) // 8 or 1))
        file.write_bytes(data[:at] + (b"" if value is None else value.to_bytes(8, "little") + data[at + 8 :]))
    # The files pass for checked, so that the readers meet the damage and not just the hashes.
    checked = {(file, sound.run.files[f"events/{file.name}"]["sha256"]) for file in files}
    forged = replace(sound, folder=folder, checked=checked)
    for read in READERS:
        with contextlib.suppress(*[twinrun.UsageError] * bool(edits)):
            read(forged, sound)


@pytest.mark.parametrize(
    "raw", [b"[" * 100_000, b'{"kind":"object","size":4,"elements":[{"bytes":"","members":[' * 400]
)
def test_a_walk_that_nests_without_end_is_refused(sound, raw):
    log = EventLog(sound)
    with pytest.raises(twinrun.UsageError, match="a walk cannot be read"):
        WalkReader(sound, log.hooks["say"].fields["held"], log.notes)(raw)
