import gzip
import subprocess
import sys

import pytest

import twinrun
from twinrun.exports.reference import open_reference

ENGINE_TESTS = """
def test_same(original):
    run = original("reference")
    assert list(run.seeds_by("net_id")) == [32, 496, 512]
    run.assert_output(run.output().read_bytes())

def test_other(original):
    original("reference").assert_output(original("other").output())

def test_damaged(original):
    original("damaged")
"""


def test_an_engines_tests_get_the_fixture_with_no_set_up(checked, lab):
    bare = [each for each in checked.captures if each.arm == "bare"]
    for name, capture in {"reference": checked.reference, "other": bare[0], "damaged": bare[1]}.items():
        capture.folder.rename(lab.captures / name)
    next(lab.captures.glob("damaged/outputs/*/*")).write_bytes(b"changed")
    lab.write("pytest.ini", "[pytest]\ntwinrun_captures = captures")
    lab.write("test_engine.py", ENGINE_TESTS)
    said = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True).stdout
    assert "2 failed, 1 passed" in said
    assert "/Sim/Player[512]/ResRoll: the capture has" in said
    assert "is damaged: outputs/SavedGames/(Autosave).sav has been changed" in said


def test_the_plugin_imports_nothing_until_it_is_used():
    code = "import sys, pytest; before = set(sys.modules); import twinrun.pytest_plugin; print(*set(sys.modules) - before)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert sorted(loaded.split()) == ["lazy_loader", "twinrun", "twinrun.pytest_plugin"]


def test_an_inconclusive_capture_is_no_reference(lab):
    capture = twinrun.run(lab.probe("", 'int main(void) { return puts("x"), 1; }')).capture
    with pytest.raises(twinrun.UsageError, match="inconclusive"):
        open_reference(capture.folder)


def bare_run(checked):
    return next(each for each in checked.captures if each.arm == "bare")


def test_a_pinned_runs_seeds_are_those_that_the_program_used(checked):
    logged, pinned = (open_reference(each.folder) for each in (checked.captures[0], checked.reference))
    assert pinned.seeds() == logged.seeds() != [each.fields["observed"] for each in pinned.events("RunAI")]
    assert pinned.leaf("/Sim/ModCount") == 12
    with pytest.raises(twinrun.UsageError, match="without hooks"):
        open_reference(bare_run(checked).folder).seeds()


def test_other_gzip_wrapping_passes_only_on_request(checked):
    run = open_reference(checked.reference.folder)
    rewrapped = gzip.compress(gzip.decompress(run.output().read_bytes()))
    run.assert_output(rewrapped, inflate=True)
    with pytest.raises(AssertionError, match="Only the gzip wrapping"):
        run.assert_output(rewrapped)
    with pytest.raises(AssertionError, match="ResRoll"):
        run.assert_output(bare_run(checked).output("SavedGames/(Autosave).sav"), inflate=True)


@pytest.mark.parametrize(
    ("ids", "complaint"),
    [
        ([32, 496, 513], r"RunAI\[2\].net_id: the capture has 512, and yours 513"),
        ([32, 496], "3 calls of RunAI, and yours 2"),
        ([32, 496, 512, 16], "3 calls of RunAI, and yours 4"),
        ([], "and yours 0"),
    ],
)
def test_events_must_match_call_by_call(checked, ids, complaint):
    run = open_reference(checked.reference.folder)
    run.assert_events("RunAI", [{"net_id": each} for each in (32, 496, 512)])
    with pytest.raises(AssertionError, match=complaint):
        run.assert_events("RunAI", [{"net_id": each} for each in ids])
    with pytest.raises(AssertionError, match="no field to compare"):
        run.assert_events("RunAI", [{}] * 3)
