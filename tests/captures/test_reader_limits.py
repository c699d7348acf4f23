"""Each stated limit of the readers of captures, files and templates, just past it."""

import json

import pytest

import twinrun
from twinrun import UsageError
from twinrun.compare.files import MAX_COUNTED, MAX_LISTED, compare_files
from twinrun.compare.threads import MAX_PAIRS
from twinrun.compare.values import MAX_CALLS, MAX_TEXT, read_value
from twinrun.exports.template import MAX_TEMPLATE
from twinrun.generators.names import MAX_OBJECTS
from twinrun.probe.outcomes.values import ValueSpec
from twinrun.probe.structures.layouts import MAX_NESTING
from twinrun.sots.seeds import MAX_SEEDS
from twinrun.structures.masks import read_mask

SOURCE = """
    #include <pthread.h>
    void *seat(size_t key, size_t seed) { return 0; }
    void *work(void *key) { return seat((size_t)key, 0); }
    int main(int argc, char **argv) {
        pthread_t thread;
        for (size_t i = 0; i < atoi(argv[1]); i++)
            if (argc > 2) pthread_create(&thread, 0, work, (char *)i + atoi(argv[2])), pthread_join(thread, 0);
            else seat(8 + 8 * i, i), putchar('x');
        puts("done");
    }
"""
HOOKS = {"hooks": {"seat": {"at": "seat", "fields": {"key": "arg0", "seed": "arg1"}}}}


@pytest.fixture
def run(lab):
    lab.probe("", SOURCE)

    def run(*arguments, keys=HOOKS):
        probe = {"command": ["./program", *arguments], "inputs": ["program"], **keys}
        return twinrun.run(lab.write("probe.yaml", json.dumps(probe))).capture

    return run


def test_too_many_seeds_or_calls_or_too_much_text_are_no_value(run):
    capture = run(MAX_SEEDS + 1, keys=HOOKS | {"exported_seeds": {"hook": "seat", "key": "key"}})
    with pytest.raises(UsageError, match=f"over {MAX_SEEDS:,} calls"):
        twinrun.export_document(capture)
    with pytest.raises(UsageError, match=f"Over {MAX_CALLS:,} calls"):
        read_value(capture, ValueSpec(hook="seat", field="seed"))
    with pytest.raises(UsageError, match=f"over {MAX_TEXT} bytes"):
        read_value(capture, ValueSpec(text="stdout"))


def test_a_generator_may_have_so_many_objects_and_no_more(run):
    keys = {"generators": {"G": {"object": "arg0", "draws": {"seat": "seat"}}}}
    assert len(twinrun.ledger(run(MAX_OBJECTS, keys=keys)).accounts) == MAX_OBJECTS
    with pytest.raises(UsageError, match=f"over {MAX_OBJECTS:,} objects"):
        twinrun.ledger(run(MAX_OBJECTS + 1, keys=keys))


def test_threads_that_differ_past_the_limit_are_counted(run):
    result = twinrun.diff(run(MAX_PAIRS + 3, 100).folder, run(MAX_PAIRS + 3, 200).folder)
    assert not result.equal
    assert "Threads that differ too, but were not looked into: 3." in result.notes


def test_a_template_a_layout_and_a_mask_are_refused_past_their_limits(lab, run):
    capture = run(1)
    with pytest.raises(UsageError, match="longer than"):
        twinrun.export(capture, "out", template=lab.write("long.j2", "x" * (MAX_TEMPLATE + 1)))
    for nested in (
        "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}",
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
    ):
        with pytest.raises(UsageError, match="recursion"):
            twinrun.export(capture, "out", template=lab.write("deep.j2", nested))
    layouts = {f"L{n}": {"fields": {"inner": f"L{n + 1}"}} for n in range(MAX_NESTING + 1)}
    layouts[f"L{MAX_NESTING + 1}"] = {"fields": {"inner": "u8"}}
    with pytest.raises(UsageError, match="nests over"):
        twinrun.events(capture, layouts=lab.write("layouts.yaml", json.dumps({"layouts": layouts})))
    with pytest.raises(UsageError, match="end below"):
        read_mask(lab.write("mask.yaml", "mask: {a: [0x00-0xffffffff]}"))


def test_counting_differences_stops_at_its_limit(lab):
    a, b = (lab.write(name, f"{name}\n" * (MAX_COUNTED + 1)) for name in "ab")
    result = compare_files(a, b)
    assert (len(result.differences), result.total) == (MAX_LISTED, MAX_COUNTED)
    assert "counting stopped" in result.notes[0]
