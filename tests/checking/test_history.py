"""History counts between runs that had the same libraries and environment, and is named in any case."""

import contextlib
import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import twinrun
from support.programs import compiled
from twinrun.checking.judge import judge
from twinrun.verdicts.evidence import Evidence, Run

FORMAT_1 = Path(__file__).with_name("format-1-bare")
"""A run by twinrun 0.2.0 of `SCRIPT`, on a day when FOO was "monday"."""
SCRIPT = '#!/bin/sh\necho "$FOO"\n'


def build_library(lab, value):
    built = compiled(f"int value(void) {{ return {value}; }}", "-shared", "-Wl,-soname,libvalue.so")
    shutil.copy(built, lab.folder / "libvalue.so")
    return built


def linked_probe(lab, built, then=""):
    source = f'int value(void); int main() {{ printf("%d", value()); {then} }}'
    library = built.with_name(f"{built.name}.so")
    # Another test may be linking against it, so it must never be half written.
    with contextlib.suppress(FileExistsError):
        library.hardlink_to(built)
    return lab.probe(f"env: {{LD_LIBRARY_PATH: {lab.folder}}}\nhooks: {{h: value}}", source, str(library))


@pytest.mark.parametrize("arm", ["bare", "log"])
def test_a_run_records_its_own_libraries_by_digest_and_the_systems_by_name(lab, guest, arm):
    probe = linked_probe(lab, build_library(lab, 1))
    libraries = twinrun.run(probe, arm=arm, guest=guest).capture.run.libraries
    own = {name: digests for name, digests in libraries.items() if digests != ["system"]}
    assert own == {"libvalue.so": [hashlib.sha256((lab.folder / "libvalue.so").read_bytes()).hexdigest()]}
    assert any(name.startswith("libc") for name in libraries)


def test_a_stored_run_with_an_older_library_is_named_and_fresh_runs_decide(lab):
    probe = linked_probe(lab, build_library(lab, 1))
    earlier = twinrun.run(probe, arm="bare").capture.folder.name
    build_library(lab, 2)
    result = twinrun.check(probe, runs=2)
    assert (result.verdict, result.judgement.refuted_by) == ("reproducible", ())
    assert any(earlier in note and "libraries (libvalue.so)" in note for note in result.notes)


def test_a_library_that_is_rebuilt_during_a_check_makes_it_inconclusive(lab):
    probe = linked_probe(lab, build_library(lab, 1))

    def rebuild(progress):
        if progress == "bare run 2":
            build_library(lab, 2)

    result = twinrun.check(probe, runs=2, progress=rebuild)
    assert result.verdict == "inconclusive"
    assert "libvalue.so changed" in result.reason


def test_a_variable_of_the_shell_is_named_and_leaves_no_lasting_varies(lab, monkeypatch):
    probe = lab.probe("command: [printenv, FOO]")
    results = []
    for value in ("1", "2", "1"):
        monkeypatch.setenv("FOO", value)
        results.append(twinrun.check(probe, runs=2))
    assert [each.verdict for each in results] == ["reproducible"] * 3
    assert [len(each.captures) for each in results] == [2, 4, 2]
    assert results[0].captures[-1].folder.name in results[1].notes[0]
    assert "environment (FOO)" in results[1].notes[0]


def test_a_machines_name_does_not_split_history(lab, monkeypatch):
    probe = lab.probe("command: [printenv, HOSTNAME]")
    monkeypatch.setenv("HOSTNAME", "vm140")
    earlier = twinrun.run(probe).capture.folder.name
    monkeypatch.setenv("HOSTNAME", "vm141")
    result = twinrun.check(probe, runs=2)
    assert (result.verdict, result.judgement.refuted_by) == ("varies", (earlier,))


def test_nothing_outside_private_lets_a_guess_at_a_variable_be_tested(lab, monkeypatch):
    monkeypatch.setenv("DOOR_CODE", "letmein")
    first, second = (twinrun.run(lab.probe("command: [echo, x]")).capture for _ in range(2))
    record = (first.folder / "private/environment.json").read_text()
    assert "letmein" not in record
    manifest = (first.folder / "manifest.json").read_text()
    assert json.loads(record)["variables"]["DOOR_CODE"] not in manifest
    assert first.run.files["private/environment.json"] != second.run.files["private/environment.json"]


def test_a_run_of_format_1_has_no_digests_and_still_refutes(lab, monkeypatch):
    lab.write("say", SCRIPT).chmod(0o755)
    shutil.copytree(FORMAT_1, lab.captures / "monday")
    monkeypatch.setenv("FOO", "tuesday")
    result = twinrun.check(lab.probe("command: [./say]\ninputs: [say]"), runs=2)
    assert (result.verdict, result.judgement.refuted_by) == ("varies", ("monday",))


def bare_run(number, result="a", foo="1"):
    return Run(
        str(number), "bare", result, 2 * number + 0.5, 2 * number + 0.6, environment=frozenset({("FOO", foo)})
    )


def test_twice_the_usual_runs_must_agree_to_settle_a_stored_run_with_another_environment():
    today = tuple(map(bare_run, range(12)))
    evidence = Evidence(today, ("bare",), history=(bare_run(99, "b", foo="2"),))
    assert judge(evidence).verdict == "reproducible"
    assert judge(replace(evidence, runs=today[:11])).verdict == "inconclusive"


def test_a_variable_that_differs_among_todays_agreeing_runs_excuses_no_stored_run():
    today = tuple(bare_run(number, foo=str(number % 2)) for number in range(12))
    assert judge(Evidence(today, ("bare",), history=(bare_run(99, "b", foo="2"),))).verdict == "varies"
