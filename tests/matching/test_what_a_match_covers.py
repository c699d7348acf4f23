"""Engines that do less than they seem to, and scores that could hide a loss."""

import json
import shlex
from pathlib import Path

import pytest

import twinrun
from support.engines import SAMPLES, amended
from twinrun.matching import comparer_pool

pytestmark = pytest.mark.usefixtures("sampled")


def match(probe="probe.yaml", bug="none", **options):
    return twinrun.match(probe, variables={"bug": bug}, **options)


def edit_engine(old, new):
    text = Path("engine.py").read_text()
    assert old in text
    Path("engine.py").write_text(text.replace(old, new))


def trace_instead(lines):
    """Makes the engine write these lines, which are given as Python, and a correct save."""
    edit_engine("content = json.dumps", f"lines = {lines}\ncontent = json.dumps")


def test_a_hook_that_the_engine_traces_in_one_sample_must_be_there_in_all(lab):
    trace_instead("[{'hook': 'seed'}] * coin + lines")
    result = match(amended(lab, "engine: {trace: trace.jsonl}"))
    assert result.verdict == "departs"
    assert 0 < result.matching < SAMPLES
    assert {one.differences[0].path for one in result.samples if not one.equal} == {"events/order[0]"}
    lab.cli(*shlex.split(result.shortest.rerun)[1:], status=1)


def test_the_reason_of_a_match_names_a_hook_that_no_trace_has(lab):
    trace_instead("[{'hook': 'draw'}] * 3")
    result = match(amended(lab, "engine: {trace: trace.jsonl, hooks: draw}"), seeds=1)
    assert result.reason == "The engine matches 1 of 1 sample. Its trace gives no value of draw."
    edit_engine("[{'hook': 'draw'}] * 3", "[{'hook': 'seed', 'used': int(sys.argv[1], 16)}]")
    result = match(amended(lab, "engine: {trace: trace.jsonl, hooks: seed}"), seeds=1)
    assert result.reason == "The engine matches 1 of 1 sample. The calls of draw were not compared."


@pytest.mark.parametrize(
    "keys",
    [
        "outputs: [out.json, {events: draw}]\nengine: {trace: trace.jsonl}",
        "engine: {trace: trace.jsonl, without: out.json}",
    ],
)
def test_a_trace_without_values_proves_nothing_where_the_verdict_rests_on_it(lab, keys):
    trace_instead("[{'hook': 'draw'}] * 3")
    result = match(amended(lab, keys), seeds=1)
    assert result.verdict == "inconclusive"
    assert "gives no value of draw" in result.reason


def test_a_group_names_the_function_of_its_caller(lab):
    (group,) = match(amended(lab, "engine: {trace: trace.jsonl}"), "bound", seeds=1).groups
    assert group.place.endswith(" in main")


def test_an_old_file_among_the_inputs_is_known_under_any_spelling_of_its_name(lab, sampled):
    lab.write("mine.json", twinrun.open_capture(sampled.captures[0]).output("out.json").read_text())
    probe = amended(lab, "engine: {inputs: [engine.py, mine.json], outputs: {out.json: .//mine.json}}")
    assert match(probe, "silent", seeds=1).groups[0].place == "the engine wrote nothing to out.json"


def test_an_engine_that_only_copies_is_told_so_in_the_reason(lab):
    result = match(amended(lab, "engine: {copied: /*}"), seeds=1)
    assert result.reason.endswith("Every leaf that changes is copied from the recording.")


def test_a_copied_leaf_that_is_closed_does_not_hide_one_that_is_lost(lab):
    probe = amended(lab, "engine: {copied: [/rolls, /name]}")
    match(probe, "rolls", seeds=1, save_score="score.json")
    result = match(probe, "name", seeds=1, baseline="score.json")
    assert list(result.baseline.worse.values()) == ["out.json:/name now differs"]


def test_closing_the_last_leaf_is_no_loss_though_the_spelling_then_shows():
    match(seeds=1, save_score="right.json")
    edit_engine("json.dumps(save)", "json.dumps(save, indent=1)")
    match(bug="rolls", seeds=1, save_score="score.json")
    result = match(seeds=1, baseline="score.json")
    assert (result.verdict, result.exit_status, result.baseline.better) == ("departs", 0, 1)
    assert match(seeds=1, baseline="right.json").exit_status == 1


def test_a_file_that_becomes_readable_is_a_gain_and_the_reverse_a_loss():
    edit_engine('if bug == "gzip":', 'if bug == "half":\n    content = content[:20]\nif bug == "gzip":')
    assert match(bug="half", seeds=1, save_score="half.json").score is None
    assert match(bug="rolls", seeds=1, baseline="half.json", save_score="score.json").exit_status == 0
    assert match(bug="half", seeds=1, baseline="score.json").exit_status == 1


def test_a_match_of_fewer_samples_keeps_the_others_in_the_stored_score():
    match(bug="rolls", save_score="score.json")
    match(seeds=1, baseline="score.json", save_score="score.json")
    stored = json.loads(Path("score.json").read_bytes())["samples"]
    assert sorted(one["equal"] for one in stored) == [False] * (SAMPLES - 1) + [True]


@pytest.mark.parametrize("outcome", ["'draw[1].value'", "{hook: draw, field: value, where: {bound: 2}}"])
def test_an_outcome_in_a_hooks_field_is_read_from_the_trace(lab, outcome):
    def picking(*values):
        lines = [{"hook": "draw", "bound": 2 if at else 9, "value": value} for at, value in enumerate(values)]
        lab.write("pick.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
        return twinrun.match("more.yaml")

    engine = "{command: [cp, pick.jsonl, trace.jsonl], inputs: pick.jsonl, trace: trace.jsonl}"
    amended(lab, f"sweep: {{outcome: {{coin: {outcome}}}}}\nengine: {engine}")
    member = picking(7, 1)
    assert (member.verdict, member.membership.outcomes.keys()) == ("matches", {"0", "1"})
    assert picking(1, 7).verdict == picking(1, True).verdict == "departs"
    assert picking(1).reason == "The engine wrote no value for coin."


def test_slow_comparisons_move_to_other_processes_and_find_the_same(lab, monkeypatch):
    probe = amended(lab, "engine: {trace: trace.jsonl}")
    here = match(probe, "heads", cores=2)
    compared_here = []
    compare = comparer_pool.SampleComparer.compare
    monkeypatch.setattr(comparer_pool, "WORTH_PROCESSES_SECONDS", -1)
    monkeypatch.setattr(
        comparer_pool.SampleComparer,
        "compare",
        lambda *arguments, **options: compared_here.append(1) or compare(*arguments, **options),
    )
    there = match(probe, "heads", cores=2)
    assert (there.samples, there.leaves) == (here.samples, here.leaves)
    assert len(compared_here) < SAMPLES
