import hashlib
import json
import subprocess

import pytest

import twinrun
from support.programs import needs
from twinrun.predictions.evaluate import evaluate
from twinrun.probe.load import load_probe
from twinrun.running import describe

PROGRAM = """
__attribute__((noinline)) int roll(int sides, int *at) { __asm__ volatile(""); return sides - 1; }
__attribute__((noinline)) void unused(void) { __asm__ volatile(""); }
int main(void) {
    int (*volatile call)(int, int *) = roll;
    call(6, 0);
    call(20, 0);
    puts("{\\"one\\": 1, \\"name\\": \\"12\\"}");
    return getenv("FAIL") != 0;
}
"""
PRINTED = hashlib.sha256(b'{"one": 1, "name": "12"}\n').hexdigest()
HOOKS = """
hooks:
  roll: {at: roll, fields: {sides: arg0, behind: u32(arg1)}}
  unused: {at: unused}
  elsewhere: {at: no_such_function, optional: true}
"""


def probe(lab, *predictions, more=""):
    listing = "".join(f"  p{number}: {each}\n" for number, each in enumerate(predictions))
    return lab.probe(f"{HOOKS}{more}\npredictions:\n{listing}", PROGRAM)


def statuses(tested):
    return [each.status for each in tested]


def test_each_kind_of_prediction_can_hold_fail_or_go_untested(lab):
    expected = {
        f"{{sha256: {PRINTED[:16].upper()}…}}": "held",
        "{sha256: 00000000}": "falsified",
        f"{{sha256: {PRINTED}, output: other}}": "falsified",
        f"{{sha256: {PRINTED}, arm: bare}}": "untested",
        "{calls: {roll: 2, unused: 0}}": "held",
        "{calls: {roll: 2, unused: 1}}": "falsified",
        "{calls: {elsewhere: 0}}": "untested",
        "{value: /one, equals: 0x1}": "held",
        "{value: /one, equals: true}": "falsified",
        "{value: /name, equals: 0xc}": "falsified",
        "{value: /absent, equals: 0}": "falsified",
        "{value: /absent, equals: {gap: absent}}": "falsified",
        "{value: /absent, equals: []}": "falsified",
        "{value: roll.sides, equals: [6, 20]}": "held",
        "{value: roll.sides, equals: [20, 6]}": "falsified",
        "{value: roll.sides, equals: 6}": "falsified",
        "{value: roll.sides, one_of: [4, 6, 20]}": "held",
        "{value: roll.sides, one_of: [4, 6]}": "falsified",
        "{value: {hook: roll, field: sides, where: {sides: 8}}, equals: 8}": "falsified",
        "{value: roll.behind, equals: 0}": "untested",
        "{value: roll.behind, equals: {gap: unreadable}}": "untested",
        "{value: roll.misspelt, equals: 0}": "untested",
        "{verdict: reproducible}": "untested",
        "{calls: {roll: 2}, tested_by: [check, sweep]}": "untested",
    }
    result = lab.json("run", probe(lab, *expected), status=1)
    assert dict(zip(expected, (each["status"] for each in result["predictions"]), strict=True)) == expected


def test_only_a_falsified_prediction_changes_the_exit_status(lab):
    said = lab.cli("run", probe(lab, "{calls: {roll: 2}}", "{verdict: varies}")).stdout
    assert "Predictions: 1 held, 1 untested" in said
    said = lab.cli("run", probe(lab, "{calls: {roll: 3}}"), status=1).stdout
    assert "predicted that the calls are 3 of roll; found 2 of roll" in said


def test_an_inconclusive_check_tests_nothing(lab):
    result = twinrun.check(probe(lab, "{calls: {roll: 2}}", "{verdict: varies}", more="env: {FAIL: yes}"))
    assert statuses(result.predictions) == ["untested", "untested"]
    assert result.exit_status == 3


def test_a_check_tests_its_verdict_and_its_control(checked):
    assert checked.verdict == "reproducible-when-pinned"
    assert statuses(checked.predictions) == ["held", "held", "falsified", "untested"]
    assert checked.predictions[2].detail.startswith("found 24, in ")
    assert checked.exit_status == 1


def test_a_prediction_made_after_the_runs_can_fail_but_not_hold(lab):
    capture = twinrun.run(probe(lab, "{calls: {roll: 2}}")).capture
    later = load_probe(probe(lab, "{calls: {roll: 2}}", "{calls: {unused: 0}}", "{calls: {unused: 1}}")).spec
    assert statuses(evaluate(later, [capture])) == ["held", "untested", "falsified"]
    assert statuses(evaluate(later, [capture], sweep=True, whole=False)) == [
        "untested",
        "untested",
        "falsified",
    ]


def test_a_saves_leaf_may_be_written_as_any_type_with_its_bits(checked, lab):
    seeds = "hooks: {RunAI: {pin: {field: seed, by: net_id, value: 7}}}"
    text = (
        lab.folder.joinpath("probe.yaml").read_text().partition("predictions:")[0]
        + f"""{seeds}
predictions:
  bool: {{value: /Summary/Slot/IsHuman, one_of: [true, false]}}
  number: {{value: /Summary/Slot/IsHuman, one_of: [0, 1]}}
  float of another size: {{value: /Sim/ModCount, equals: 12.0}}
  word cost: {{value: {{words: TryResearchCandidate}}, equals: 1000}}
"""
    )
    tested = twinrun.run(lab.probe(text), arm="pin").predictions
    assert statuses(tested) == ["held", "held", "falsified", "falsified"]


@pytest.mark.parametrize(
    ("prediction", "complaint"),
    [
        ("{calls: {rol: 2}}", "Did you mean 'roll'"),
        ("{value: rol.sides, equals: 1}", "Did you mean 'roll'"),
        ("{calls: {roll: 2}, arm: bare}", "no hooks"),
        ("{sha256: abc}", "first 8"),
        ("{value: /one}", "equals, one_of"),
        ("{verdict: varies, equals: 1}", "go with `value`"),
        ("{verdict: varies, arm: pin}", "all the runs"),
        ("{calls: {}}", "at least 1"),
        ("{}", "exactly one of"),
        ("{sha256: 00000000, workload: control}", "no `control`"),
    ],
)
def test_a_prediction_that_could_never_be_tested_is_refused_at_once(lab, prediction, complaint):
    with pytest.raises(twinrun.UsageError, match=r"probe\.yaml:\d+") as raised:
        load_probe(probe(lab, prediction))
    assert complaint in raised.value.cause


def git(*arguments):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout


def test_a_capture_records_the_predictions_hash_and_their_place_in_git(lab):
    needs("git", "git")

    def recorded():
        folder = twinrun.run("probe.yaml").capture.folder
        return json.loads((folder / "manifest.json").read_text())["probe"]["predictions"]

    lab.probe(f"{HOOKS}include: stated.yaml", PROGRAM)
    lab.write("stated.yaml", "predictions: {two: {calls: {roll: 2}}}")
    first = recorded()
    assert (first["commit"], first["modified"]) == (None, None)
    git("init")
    lab.write(".gitignore", "stated.yaml")
    git("add", "probe.yaml")
    git("commit", "-m", "Only the probe")
    assert recorded()["modified"] is True
    git("add", "-f", "stated.yaml")
    git("commit", "-m", "Its predictions")
    assert recorded() == {**first, "commit": git("rev-parse", "HEAD").strip(), "modified": False}
    lab.write("stated.yaml", "predictions: {two: {calls: {roll: 3}}}")
    changed = recorded()
    assert changed["modified"] is True
    assert changed["sha256"] != first["sha256"]


def test_git_is_asked_once_for_a_probe_however_many_runs_it_has(lab, monkeypatch):
    asked = []
    monkeypatch.setattr(describe, "_git", lambda _, verb, *rest: asked.append(verb))
    assert len(twinrun.check(probe(lab, "{calls: {roll: 2}}"), runs=2).captures) >= 4
    assert asked == ["rev-parse"]
