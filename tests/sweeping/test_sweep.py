import hashlib
import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from support.die import Die
from support.generators import declaring
from support.sots import lay_sots
from twinrun.captures.capture import open_capture
from twinrun.compare.files import read_leaves
from twinrun.errors import UsageError
from twinrun.running.run import run
from twinrun.sweeping.sweep import sweep

FACE = "sweep: {outcome: {face: {text: stdout}}%s}"
XENO = ["XNC_TrnsMorr2", *(f"XNC_StandIn{number}" for number in range(1, 6))]


def counts(result):
    return {each["label"]: each["count"] for each in result.as_json()["outcomes"]}


def test_the_counts_are_those_that_the_program_itself_wrote_down(lab):
    die = Die(lab, FACE % "")
    found = lab.json("sweep", die.probe, "--seeds", 8, "--master-seed", 7)
    thrown = Counter(str(value % 3) for value in die.values()[:8])
    assert {each["value"]["face"]: each["count"] for each in found["outcomes"]} == thrown
    assert (found["verdict"], found["complete"], len(found["captures"])) == (
        "reproducible-when-pinned",
        True,
        8,
    )
    assert len(die.values()) == 8 + len(found["repeats"])
    assert all(each["reproduced"] for each in found["outcomes"])
    assert found["fingerprints"]["start"] == found["fingerprints"]["end"] != {}
    assert json.loads(Path(found["finding"]).read_text())["outcomes"] == found["outcomes"]

    rarest = found["outcomes"][-1]
    again = sweep(die.probe, [rarest["seed"]], repeats=0, captures="elsewhere")
    assert counts(again) == {rarest["label"]: 1}


def test_a_longer_sweep_reuses_the_shorter_as_its_prefix(lab):
    die = Die(lab)
    short = sweep(die.probe, 3, repeats=0)
    longer = sweep(die.probe, 5, repeats=0)
    assert longer.captures[:3] == short.captures
    assert len(set(die.values())) == len(die.values()) == 5
    assert longer.as_json()["seeds"] == {"wanted": 5, "taken": 5, "reused": 3}
    assert (longer.verdict, longer.exit_status) == ("inconclusive", 3)
    assert "No seed was repeated" in longer.judgement.reason


def test_a_seed_listed_twice_is_a_check_and_not_a_second_sample(lab):
    die = Die(lab)
    (lab.folder / "seeds.txt").write_bytes(b"\xef\xbb\xbf# mine\r\n0x10, 16\r\n")
    found = lab.json("sweep", die.probe, "--seed-file", "seeds.txt", "--repeats", 0)
    assert (found["samples"], [each["agrees"] for each in found["repeats"]]) == (1, [True])
    first, second = (open_capture(found["repeats"][0][key]).run for key in ("of", "capture"))
    assert int(first.ended) < int(second.started)


def test_a_result_that_the_seed_does_not_decide_varies_even_if_the_named_outcome_is_steady(lab):
    die = Die(lab, "sweep: {outcome: {value: draw.value}}", LEAK=1)
    result = sweep(die.probe, 2)
    assert (result.verdict, result.exit_status, len(result.judgement.differing)) == ("varies", 1, 2)
    assert [each.value["value"] for each in result.outcomes] == die.values()[:2]
    assert sweep(die.probe, 2, repeats=0).verdict == "varies"


def test_each_seed_is_taken_with_each_value_of_a_varied_variable(lab):
    die = Die(lab, FACE % "")
    result = sweep(die.probe, 3, vary={"sides": [1, 1000003]}, repeats=0)
    assert sorted(Counter(die.values()).values()) == [2, 2, 2]
    assert result.as_json()["outcomes"][0]["settings"] == [{"variables": {"sides": "1"}, "count": 3}]
    assert len(result.outcomes) == 4


def test_a_crash_stops_the_sweep_and_is_kept_and_is_not_tried_away(lab):
    die = Die(lab, FACE % ", declared: [0, 1]", CRASH=2)
    first = sweep(die.probe, 12)
    assert [value % 3 == 2 for value in die.values()] == [False] * (len(die.values()) - 1) + [True]
    assert (first.verdict, first.complete, first.predictions[-1].status) == (
        "inconclusive",
        False,
        "untested",
    )
    assert "partial" in first.judgement.reason
    assert "signal 6" in open_capture(first.as_json()["crashes"][0]["capture"]).run.ending.detail
    assert sweep(die.probe, 12).captures == first.captures

    whole = sweep(die.probe, 12, keep_going=True, repeats=0)
    assert (whole.verdict, whole.complete) == ("inconclusive", True)
    assert sum(counts(whole).values()) == sum(value % 3 != 2 for value in set(die.values()))


def test_stored_samples_of_another_watched_file_are_taken_again(lab):
    data = lab.write("data", "one")
    die = Die(lab, f"watch: '{data}'")
    before = sweep(die.probe, 2, repeats=0)
    data.write_text("another")
    after = sweep(die.probe, 2, repeats=0)
    assert after.complete
    assert not set(before.captures) & set(after.captures)
    assert not after.tally.repeats


def test_an_input_that_changes_during_the_sweep_leaves_it_inconclusive(lab):
    die = Die(lab)
    result = sweep(die.probe, 2, progress=lambda _: die.probe.write_text(die.probe.read_text() + "#\n"))
    assert result.verdict == "inconclusive"
    assert "probe.yaml changed during the sweep" in result.judgement.reason


def test_a_damaged_or_copied_capture_adds_no_sample_and_no_repeat(lab):
    die = Die(lab)
    first, second = sweep(die.probe, 2, repeats=0).captures
    (first / "outputs/stdout").write_text("7\n")
    shutil.copytree(second, f"{second}-copy")
    result = sweep(die.probe, 2, repeats=0)
    assert (result.course.damaged, result.tally.repeats, len(die.values())) == ((first.name,), [], 3)


def test_a_value_that_no_sample_has_is_no_outcome(lab):
    die = Die(lab, "sweep: {outcome: {v: {hook: draw, field: value, where: {thread: 99}}}}")
    result = sweep(die.probe, 2)
    assert result.verdict == "inconclusive"
    assert "No sample has a value for v" in result.judgement.reason


def test_a_falsified_prediction_exits_1(lab):
    die = Die(lab, "predictions: {two: {calls: {draw: 2}}}")
    result = sweep(die.probe, 1)
    assert (result.verdict, result.exit_status) == ("reproducible-when-pinned", 1)


def test_a_set_written_after_the_samples_can_be_falsified_but_does_not_hold(lab):
    die = Die(lab, FACE % "", sides=1)
    sweep(die.probe, 1, repeats=0)
    for members, status in (("[0]", "untested"), ("[1]", "falsified")):
        die = Die(lab, FACE % f", declared: {members}", sides=1)
        assert sweep(die.probe, 1, repeats=0).predictions[-1].status == status


def test_the_stand_in_reaches_its_whole_set_and_a_member_left_out_is_flagged(lab):
    lay_sots(lab)
    found = lab.json("sweep", "outcome-set.yaml", "--seeds", 30)
    assert {each["label"] for each in found["outcomes"]} == {*XENO, "BIO_GnMod"}
    assert (found["verdict"], found["predictions"][-1]["status"]) == ("reproducible-when-pinned", "held")

    lay_sots(lab, {"xnc_techs": [*XENO[1:], "XNC_Never"]})
    shown = lab.cli("sweep", "outcome-set.yaml", "--seeds", 30, status=1).stdout
    assert f"{XENO[0]}  (not declared)" in shown
    assert f"outside it: {XENO[0]}; not reached: XNC_Never" in shown


def test_reloaded_samples_are_marked_and_each_has_its_own_outputs_and_calls(lab):
    lab.stand_in()
    probe = lab.write(
        "p.yaml",
        """
        include: stand-in.yaml
        command: [./stand-in, --stdin]
        vars:
          turn: [send: load turn1-state.sav, {wait_hook: RunAI, count: 3}, send: end, wait_output: turn ended]
        steps: ['${turn}']
        sweep:
          outcome:
            roll: '/Sim/Player[512]/ResRoll'
            seed: {hook: RunAI, field: seed, where: {net_id: 512}}
          reload: [send: menu, '${turn}']
        """,
    )
    result = sweep(probe, 1, per_process=3)
    found = result.as_json()
    assert (result.verdict, found["samples"], found["per_process"]) == ("reproducible-when-pinned", 3, 3)
    assert any(note.startswith("Reloaded") for note in found["notes"])
    assert [each["reload"] for each in found["outcomes"]] == [0, 1, 2]

    last = found["outcomes"][2]["value"]
    fresh = run(probe, seeds=[f"32=1,496=1,512={last['seed']}"]).capture
    rolls = read_leaves(fresh.output("SavedGames/(Autosave).sav"), "/Sim/Player[512]/ResRoll")
    assert list(rolls.values()) == [last["roll"]]


def test_a_regions_word_cost_can_be_the_outcome(lab):
    cost = "{words: TryResearchCandidate, where: {id: %d}}"
    probe = declaring(lab, more=f"sweep: {{outcome: {{cost: {cost % 512}, scripted: {cost % 32}}}}}")
    values = [each.value for each in sweep(probe, 4, repeats=0).outcomes]
    assert min(each["cost"] for each in values) == 2  # NextUInt, and a NextInt that did not redraw.
    assert {each["scripted"] for each in values} == {0}


def test_without_named_values_the_outcome_is_the_outputs_hash(lab):
    digest = hashlib.sha256(b"0\n").hexdigest()
    result = sweep(Die(lab, f"sweep: {{declared: {digest[:12]}}}", sides=1).probe, 2)
    assert (counts(result), result.predictions[-1].status) == ({digest: 2}, "held")
    assert "The seed made no difference" in result.notes[0]


@pytest.mark.parametrize(
    ("more", "options", "cause"),
    [
        ("", {"seeds": 0}, "cannot have 0 seeds"),
        ("", {"seeds": 10**9}, "cannot have"),
        ("", {"seeds": ["00401000"]}, "ambiguous"),
        ("", {"seeds": [1], "master_seed": 2}, "no master seed"),
        ("", {"vary": {"side": [1, 2]}}, "no variable"),
        ("", {"per_process": 2}, "sweep.reload"),
        ("", {"reset": True}, "no reset command"),
        ("", {"cluster": "foo://127.0.0.1"}, "not a scheduler's address"),
        ("", {"guest": "nowhere"}, "no guest named or tagged"),
        ("sweep: {outcome: {v: drew.value}}", {}, "no hook or region 'drew'"),
        ("sweep: {outcome: {v: draw.valu}}", {}, "no field 'valu'"),
        ("sweep: {declared: [heads]}", {}, "not the start of a hash"),
        ("sweep: {outcome: {a: draw.value, b: draw.seq}, declared: [1]}", {}, "write each member as"),
    ],
)
def test_a_mistake_is_refused_before_any_run(lab, more, options, cause):
    die = Die(lab, more)
    with pytest.raises(UsageError, match=cause):
        sweep(die.probe, **{"seeds": 3} | options)
    assert die.values() == []
