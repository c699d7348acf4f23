"""The loop: an engine is run on stored samples, with neither a guest nor the original at hand."""

import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

import twinrun
from support.die import ended, until
from support.engines import SAMPLES, amended

pytestmark = pytest.mark.usefixtures("sampled")


def match(bug="none", probe="probe.yaml", *samples, **options):
    return twinrun.match(probe, samples, variables={"bug": bug}, **options)


def coins(result):
    return [
        json.loads(twinrun.open_capture(one).output("out.json").read_bytes())["coin"]
        for one in result.captures
    ]


def test_the_first_match_takes_the_samples_and_later_ones_need_no_original(lab, sampled):
    assert (sampled.verdict, sampled.taken, sampled.matching) == ("matches", SAMPLES, SAMPLES)
    found = lab.json("match", "probe.yaml", "--guest", "no-such-guest")
    assert (found["verdict"], found["taken"], found["vouched"]) == ("matches", 0, False)
    assert [(one["equal"], one["differences"]) for one in found["samples"]] == [(True, [])] * SAMPLES
    assert len({one["seeds"] for one in found["samples"]}) == SAMPLES
    assert all(re.fullmatch("0x[0-9a-f]{8}", one["seeds"]) for one in found["samples"])
    assert "No stored check shows that the original agrees with itself under this probe." in found["notes"]
    assert any("lacks the probe's input program" in note for note in found["notes"])


def test_fewer_samples_are_the_first_ones_and_more_need_the_original(sampled):
    assert match(seeds=2).captures == sampled.captures[:2]
    with pytest.raises(twinrun.UsageError, match=r"has 5 sound runs of this probe.*program does not exist"):
        match(seeds=6)


def test_departing_samples_are_grouped_and_the_shortest_is_rerun_by_its_command(lab):
    result = match("heads")
    heads = sum(coins(result))
    assert 0 < heads < SAMPLES
    assert (result.verdict, result.exit_status, result.matching) == ("departs", 1, SAMPLES - heads)
    assert [(group.place, group.samples) for group in result.groups] == [("out.json:/name", heads)]
    _, *words = shlex.split(result.shortest.rerun)
    shown = lab.cli(*words, "--keep-in", "kept", status=1).stdout
    assert "departs: The engine matches 0 of 1 sample." in shown
    assert re.search(r'out.json:/name +"game" +"other"', shown)
    kept = Path(re.search("The engine ran in (.*)", shown)[1])
    assert {path.name for path in kept.iterdir()} == {"engine.py", "in.json", "out.json", "trace.jsonl"}


@pytest.mark.parametrize(
    ("bug", "place"),
    [
        ("crash", "the engine crashed (Aborted)"),
        ("status", "the engine exited with 5"),
        ("silent", "the engine wrote nothing to out.json"),
        ("empty", "the engine wrote nothing to out.json"),
        ("cut", "the engine wrote a damaged out.json"),
    ],
)
def test_an_engine_that_fails_never_matches_whatever_it_wrote(bug, place):
    result = match(bug, seeds=2)
    assert (result.verdict, result.matching, result.score) == ("departs", 0, None)
    assert [group.place for group in result.groups] == [place]
    assert ("the last words" in result.last_words) == (bug == "crash")
    assert "the last words" not in result.finding.read_text()


def test_an_engine_that_hangs_is_ended_and_is_not_given_every_sample(lab):
    probe = amended(lab, "engine: {timeout: 0.2, command: [sleep, '600']}")
    result = match("none", probe, cores=1)
    assert [(group.place, group.samples) for group in result.groups] == [
        ("the engine did not end within 0.2 s", 3)
    ]
    assert "The engine hung in every run, so it was not run on 2 more samples." in result.notes


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_a_match_ends_the_engine_and_what_it_started(lab, stop):
    children = lab.write("children", "")
    probe = amended(lab, f"engine: {{env: {{CHILDREN: '{children}'}}}}")
    process = lab.start("match", probe, "--set", "bug=hang", "--cores", 1)
    child = psutil.Process(int(until(children.read_text)))
    engine = child.parent()
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    until(lambda: ended(child) and ended(engine))


def test_an_input_that_the_engine_leaves_alone_is_not_its_output(lab, sampled):
    shutil.copy(twinrun.open_capture(sampled.captures[0]).output("out.json"), "out.json")
    probe = amended(lab, "engine: {inputs: [engine.py, out.json]}")
    assert match("silent", probe, sampled.captures[0]).verdict == "departs"
    assert match("none", probe).verdict == "matches"


def test_a_save_that_differs_only_in_its_gzip_wrapping_matches_and_is_told_so():
    result = match("gzip", seeds=2)
    assert result.verdict == "matches"
    assert (
        "In 2 samples, out.json differs only in how it is compressed or packed, which is a match."
        in result.notes
    )


def test_an_output_may_have_another_name(lab):
    probe = amended(lab, "engine: {outputs: {out.json: mine.json}, env: {OUT: mine.json}}")
    assert match("none", probe, seeds=1).verdict == "matches"


def test_a_trace_shows_the_cause_before_any_output_does(lab):
    probe = amended(lab, "engine: {trace: trace.jsonl}")
    assert match("none", probe).verdict == "matches"
    result = match("bound", probe)
    assert result.matching == 0
    assert {sample.differences[0].path for sample in result.samples} == {"events/draw[1]/bound"}
    assert len(result.groups) == 1
    assert match("untraced", probe, seeds=1).groups[0].place == "the engine wrote no trace.jsonl"


def test_what_the_probe_has_since_left_out_is_neither_compared_nor_scored(lab):
    probe = amended(lab, "leave_out: [{leaves: /rolls}]")
    result = match("rolls", probe, seeds=2)
    assert (result.verdict, result.score.baseline, result.score.remaining) == ("matches", 4, 0)
    assert "Left out of the comparison: 2 of 5 leaves of out.json." in result.notes
    assert not any("gzip" in note for note in result.notes)
    assert [group.path for group in match("rolls name", probe, seeds=1).leaves] == ["out.json:/name"]


def test_events_that_are_an_output_must_be_in_the_trace_and_are_given_by_tick(lab):
    with pytest.raises(twinrun.UsageError, match="has no trace"):
        match("none", amended(lab, "outputs: [out.json, {events: draw}]"))
    probe = amended(lab, "outputs: [out.json, {events: draw}]\ntick: draw\nengine: {trace: trace.jsonl}")
    assert match("none", probe, seeds=1).verdict == "matches"
    assert "at tick 1" in match("bound", probe, seeds=1).samples[0].departure[0]
    probe = amended(lab, "outputs: [out.json, {events: [seed, draw]}]\nengine: {trace: trace.jsonl}")
    assert match("none", probe, seeds=1).verdict == "departs"


def test_the_engine_is_told_of_the_exports_a_template_and_the_copied_leaves(lab, sampled):
    lab.write("told.txt.j2", "{{ arm }} {{ capture }}\n")
    files = "'${original.json}', '${original.events}', '${original.template}', '${original.copied}'"
    probe = amended(lab, f"engine: {{command: [cp, {files}, .], template: told.txt.j2, copied: /turn}}")
    (sample,) = match("none", probe, seeds=1, keep_in="kept").samples
    kept, capture = Path(sample.kept), twinrun.open_capture(sample.capture)
    assert json.loads((kept / "original.json").read_bytes()) == twinrun.export_document(capture)
    hooks = [json.loads(line)["hook"] for line in (kept / "events.jsonl").read_text().splitlines()]
    assert hooks == ["seed", "draw", "draw", "draw"]
    assert (kept / "told.txt").read_text() == f"pin {capture.request.id}\n"
    assert json.loads((kept / "copied.json").read_bytes()) == {"out.json": {"/turn": 2}}


def test_an_engine_that_is_itself_an_input_runs_on_many_cores_at_once(lab):
    lab.write("engine", f'#!/bin/sh\nexec {sys.executable} -S engine.py "$1"\n').chmod(0o755)
    probe = amended(lab, "engine: {command: [./engine, '${original.seeds}'], inputs: [engine, engine.py]}")
    assert match("none", probe, cores=SAMPLES).matching == SAMPLES


def test_the_score_counts_every_sample_and_ranks_the_leaves_by_the_samples_that_they_spoil(lab):
    result = match("rolls")
    score = result.score
    assert (score.baseline, score.closed, score.regressed, score.remaining) == (20, 10, 0, 10)
    lab.write("engine.py", Path("engine.py").read_text().replace('bug == "heads"', "True"))
    result = match("rolls")
    heads = sum(coins(result))
    assert [(group.path, group.samples, group.leaves, group.regressed) for group in result.leaves] == [
        ("out.json:/rolls/*", SAMPLES, 2 * SAMPLES, 0),
        ("out.json:/name", heads, heads, heads),
    ]


def test_the_score_counts_from_the_only_input_with_the_outputs_ending_and_says_so(lab):
    lab.write("probe.yaml", Path("probe.yaml").read_text().replace("from: in.json", ""))
    result = match(seeds=1)
    assert result.score.closed == 4
    assert "The score counts from in.json. `engine.from` can name another input." in result.notes


def test_copied_leaves_are_counted_apart_and_must_still_be_equal(lab):
    result = match("rolls", amended(lab, "engine: {copied: /rolls}"), seeds=1)
    assert (result.score.closed, result.score.remaining) == (2, 0)
    assert (result.score.copied.baseline, result.score.copied.remaining) == (2, 2)
    assert result.verdict == "departs"


def test_against_a_stored_score_only_what_got_worse_fails(lab):
    match("rolls", save_score="score.json")
    stored = Path("score.json").read_bytes()
    same = lab.json("match", "probe.yaml", "--set", "bug=rolls", "--baseline", "score.json")
    assert (same["verdict"], same["baseline"]["compared"], same["baseline"]["worse"]) == (
        "departs",
        SAMPLES,
        {},
    )

    # It closes two leaves and loses one, so its count is better.
    traded = match("name", baseline="score.json", save_score="score.json")
    assert (traded.exit_status, set(traded.baseline.worse.values())) == (1, {"out.json:/name now differs"})
    assert match("crash", baseline="score.json", seeds=1).exit_status == 1
    assert Path("score.json").read_bytes() == stored

    mended = match(baseline="score.json", save_score="score.json")
    assert (mended.exit_status, mended.baseline.better) == (0, SAMPLES)
    assert match("rolls", baseline="score.json", seeds=1).exit_status == 1


def test_the_json_of_a_match_is_a_stored_score_however_windows_saved_it():
    Path("score.json").write_text(json.dumps(match("rolls", seeds=1).as_json()), "utf-16")
    assert match("rolls", baseline="score.json").exit_status == 0
    assert match("rolls name", baseline="score.json").exit_status == 1


def test_a_score_never_replaces_another_file_unasked():
    with pytest.raises(twinrun.UsageError, match="may hold your own work"):
        match(seeds=1, save_score="in.json")
    with pytest.raises(twinrun.UsageError, match="not a stored score"):
        match(baseline="in.json")


def test_predictions_name_the_score_and_the_verdict(lab):
    probe = amended(
        lab,
        """predictions:
          half: {score: {closed: 2, regressed: 0}}
          whole: {score: {closed: 4}}
          not yet: {verdict: departs}
          of the original: {calls: {draw: 3}}""",
    )
    result = match("rolls", probe, seeds=2)
    assert [(one.name, one.status) for one in result.predictions] == [
        ("half", "held"),
        ("whole", "falsified"),
        ("not yet", "held"),
    ]
    assert result.predictions[1].detail.startswith("found closed 2, in 2 of 2 runs")


def test_an_engine_without_seeds_is_tested_for_membership_in_the_outcome_set(lab):
    def picking(coin):
        lab.write("pick.json", json.dumps({"coin": coin}))
        return twinrun.match("more.yaml")

    amended(
        lab,
        "sweep: {outcome: {coin: /coin}, declared: [0, 1, 2]}\n"
        "engine: {command: [cp, pick.json, out.json], inputs: pick.json}",
    )
    member = picking(1)
    assert (member.verdict, member.membership.outcomes.keys()) == ("matches", {"0", "1"})
    assert "Nothing else was compared" in member.reason
    assert "picks this" in twinrun.report(format="markdown").text
    assert (picking(2).verdict, picking(3).verdict) == ("inconclusive", "departs")
    lab.write("pick.json", "{}")
    assert twinrun.match("more.yaml").reason == "The engine wrote no value for coin."


def test_junit_has_a_case_for_each_sample_and_follows_the_stored_score():
    def problems():
        suite = ElementTree.fromstring(twinrun.report(format="junit").text)
        return [int(suite.get(name)) for name in ("tests", "failures", "errors", "skipped")]

    heads = sum(coins(match("heads", save_score="score.json")))
    assert problems() == [1 + SAMPLES, 1 + heads, 0, 0]
    match("heads", baseline="score.json")
    assert problems() == [1 + SAMPLES, 0, 0, heads]


def test_a_page_keeps_the_engines_text_as_text(lab, sampled):
    lab.write("engine.py", Path("engine.py").read_text().replace('"other"', '"<script>x</script>"'))
    moved = shutil.move(sampled.captures[0], "elsewhere")
    result = match("name", "probe.yaml", moved)
    page = twinrun.report()
    assert (page.verdict, page.warning) == ("departs", "")
    assert "&lt;script&gt;x" in page.text
    assert "<script>x" not in page.text
    assert result.shortest.rerun in page.text


def test_a_report_does_not_repeat_an_edited_verdict():
    finding = match("name", seeds=1).finding
    finding.write_text(finding.read_text().replace('"departs"', '"matches"'))
    assert twinrun.report(finding).verdict == "inconclusive"


def test_the_fixture_passes_a_match_and_fails_with_the_departure(lab):
    lab.write("pytest.ini", "[pytest]\n")
    lab.write(
        "test_engine.py",
        """
        def test_sound(assert_matches):
            assert assert_matches("probe.yaml", seeds=2).matching == 2

        def test_broken(assert_matches):
            assert_matches("probe.yaml", seeds=1, variables={"bug": "name"})
        """,
    )
    said = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True).stdout
    assert "1 failed, 1 passed" in said
    assert "out.json:/name" in said
    assert "Rerun: twinrun match probe.yaml" in said


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        (
            "command: [x, '${original.seed}']",
            r"more.yaml:2: there is no \$\{original.seed\}.\nDid you mean 'seeds'",
        ),
        ("command: [./engine]", "list it under `engine.inputs`"),
        ("command: [x, '${original.template}']", "go together"),
        ("inputs: [nothing.py]", "nothing.py does not exist"),
        ("inputs: [{from: engine.py, to: ../engine.py}]", "outside the engine's folder"),
        ("trace: /etc/passwd", "outside the engine's folder"),
        ("outputs: {out.jsn: x}", "Did you mean 'out.json'"),
        ("without: out.json", "any engine would match"),
        ("from: inn.json", "Did you mean 'in.json'"),
        ("seeds: draw", "no hook 'draw' has a pin"),
        ("copied: turn", "copied"),
    ],
)
def test_a_wrong_engine_is_refused_with_its_cause(lab, keys, complaint):
    with pytest.raises(twinrun.UsageError, match=complaint):
        match("none", amended(lab, f"engine: {{{keys}}}"))
