"""Which runs of the original count as samples, and what vouches for them."""

import shutil
import sys
from pathlib import Path

import pytest

import twinrun
from support.engines import GAME, PROBE, SAMPLES, amended, lay_game
from support.programs import CONFIGS, needs


@pytest.mark.parametrize(
    "change",
    [
        "command: [./program, --hard]",
        "env: {LEVEL: hard}",
        "inputs: [program]\nengine: {from: engine.py}",
        "hooks: {draw: {fields: {bound: arg1}}}",
    ],
)
def test_the_samples_of_a_probe_that_has_since_changed_do_not_count(lab, sampled, change):
    with pytest.raises(twinrun.UsageError, match="The store has 0 sound runs"):
        twinrun.match(amended(lab, change))


def test_a_named_capture_with_other_inputs_is_no_sample(lab, sampled):
    lab.write("in.json", "{}")
    result = twinrun.match("probe.yaml", sampled.captures)
    assert (result.verdict, result.exit_status) == ("inconclusive", 3)
    assert f"Left out {SAMPLES} runs with other inputs." in result.notes


def test_a_damaged_sample_is_left_out_and_a_whole_store_may_be_named(lab, sampled):
    assert twinrun.match("probe.yaml", sorted(lab.captures.iterdir())).matching == SAMPLES
    (sampled.captures[0] / "outputs/out.json").write_text("{}")
    result = twinrun.match("probe.yaml")
    assert result.captures == sampled.captures[1:]
    assert "Left out 1 run with damaged files." in result.notes


def test_a_checks_runs_are_samples_its_twins_count_once_and_it_vouches(lab):
    lay_game(lab)
    check = twinrun.check("probe.yaml", runs=3)
    logged = [capture for capture in check.captures if capture.arm == "log"]
    result = twinrun.match("probe.yaml")
    assert (result.verdict, result.vouched, result.taken) == ("matches", True, 0)
    assert len(result.samples) == len(logged)

    # The check and the stored runs are about the earlier binary.
    lab.probe("", GAME.replace("name", "title"))
    lab.write("probe.yaml", PROBE)
    result = twinrun.match("probe.yaml", seeds=1)
    assert (result.verdict, result.vouched, result.taken) == ("departs", False, 1)
    assert twinrun.sweep("probe.yaml", 1, repeats=0).reused == 1


def test_a_game_without_saves_is_matched_on_its_events_alone(lab):
    lay_game(lab)
    probe = amended(lab, "outputs: [{events: draw}]\nengine: {trace: trace.jsonl}")
    assert twinrun.match(probe, seeds=2).matching == 2
    assert twinrun.match(probe, variables={"bug": "bound"}).matching == 0
    lab.write("engine.py", "open('trace.jsonl', 'w')")
    assert twinrun.match(probe).verdict == "departs"


def test_an_original_that_disagrees_with_itself_is_no_oracle(lab):
    lay_game(lab)
    lab.probe("", GAME.replace("roll, draw", "getpid(), draw"))
    lab.write("probe.yaml", PROBE)
    twinrun.run("probe.yaml", pin_from=twinrun.run("probe.yaml").capture.folder)
    result = twinrun.match("probe.yaml")
    assert (result.verdict, result.samples) == ("inconclusive", ())
    assert result.reason.startswith("The original disagrees with itself")


def test_an_original_that_writes_nothing_gives_no_sample(lab):
    lay_game(lab)
    probe = amended(lab, "outputs: [other.json]")
    result = twinrun.match(probe, seeds=20)
    assert (result.verdict, result.taken) == ("inconclusive", 1)
    assert any("the output other.json is missing" in note for note in result.notes)


def test_logged_seeds_are_enough_and_a_seed_that_crashes_the_original_is_passed_over(lab, sampled):
    first_seed = sampled.samples[0].seeds
    shutil.rmtree(lab.captures)
    lab.probe("", GAME.replace("state = value;", f"if (value == {first_seed}) abort(); state = value;"))
    lab.write("probe.yaml", PROBE)
    result = twinrun.match("probe.yaml", seeds=1)
    assert (result.verdict, result.taken, result.samples[0].seeds) == ("matches", 2, sampled.samples[1].seeds)
    assert twinrun.match("probe.yaml", seeds=1).taken == 0

    Path("probe.yaml").write_text(PROBE.replace(", pin: seed", ""))
    result = twinrun.match("probe.yaml", seeds=2)
    assert (result.verdict, {twinrun.open_capture(one).arm for one in result.captures}) == (
        "matches",
        {"log"},
    )


PERL_ENGINE = """
    import sys
    seed = int(sys.argv[1].split(",")[-1], 16)  # Perl seeds once for itself, and again at the first `rand`.
    state = (0x5DEECE66D * (seed << 16 | 0x330E) + 11) % 2**48
    print(int(state / 2**48 * 1e9), end="")
"""


def test_an_engine_for_perls_rand_matches_on_samples_from_any_guest(lab, guest):
    needs("perl", "perl")
    lab.write("engine.py", PERL_ENGINE)
    engine = f"{{command: ['{sys.executable}', engine.py, '${{original.seeds}}'], inputs: engine.py}}"
    probe = lab.probe(f"include: {CONFIGS / 'perl-rand.yaml'}\nengine: {engine}")
    result = twinrun.match(probe, seeds=2, guest=guest)
    assert result.matching == 2
    assert {twinrun.open_capture(folder).request.guest for folder in result.captures} == {guest}
    lab.write("engine.py", PERL_ENGINE.replace("0x330E", "0"))
    assert [group.place for group in twinrun.match(probe).groups] == ["stdout:line *"]
