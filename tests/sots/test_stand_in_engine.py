"""The stand-in's engine matches it byte for byte, and each bug that is planted in it is reported at its cause."""

import shutil
import sys

import pytest

import twinrun
from support.programs import Lab
from support.sots import lay_sots

SEEDS = 20
AUTOSAVE = "SavedGames/(Autosave).sav"


def match(turn, **options):
    return twinrun.match(f"stand-in/match-turn{turn}.yaml", variables={"python": sys.executable}, **options)


@pytest.fixture(scope="module")
def rehearsed(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("rehearsed"))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(lab.folder)
        patch.setenv("TWINRUN_HOME", str(tmp_path_factory.mktemp("home")))
        lay_sots(lab)
        return lab, match(1, seeds=SEEDS), match(2, seeds=1)


@pytest.fixture
def plant(rehearsed, lab):
    """Gives a function that changes one piece of the engine's text, in a folder without the original."""
    shutil.copytree(rehearsed[0].folder, lab.folder, dirs_exist_ok=True)
    (lab.folder / "stand-in/stand-in").unlink()

    def replace(sound, broken):
        engine = lab.folder / "stand-in/engine.py"
        assert engine.read_text().count(sound) == 1
        engine.write_text(engine.read_text().replace(sound, broken))

    return replace


def to_debug(result):
    return next(sample for sample in result.samples if sample.capture == result.shortest.capture)


def test_the_engine_matches_byte_for_byte_on_twenty_seeds(rehearsed):
    _, first, second = rehearsed
    assert (first.verdict, first.matching, second.verdict) == ("matches", SEEDS, "matches")
    assert not any(sample.wrapping_differs for sample in (*first.samples, *second.samples))
    assert len({twinrun.open_capture(rehearsed[0].folder / one).result for one in first.captures}) == SEEDS
    assert first.score.closed == first.score.baseline > 0
    assert min(sample.events for sample in first.samples) > 200


def test_an_extra_draw_is_reported_where_it_is_taken(plant):
    plant("    generator.chance(", '    generator.next_float("extra")\n    generator.chance(')
    result = match(1, seeds=3)
    assert [group.samples for group in result.groups] == [3]
    sample = to_debug(result)
    first = sample.differences[0]
    assert (first.a.split()[0], first.b) == ("RNG.Chance", "RNG.NextFloat from extra")
    assert any("client[32] had given 1 word" in line for line in sample.departure)


def test_a_missing_rejection_loop_is_reported_at_the_first_draw_that_needed_it(plant):
    plant("while result >= bound:\n            result = self.word() & mask", "result %= bound")
    result = match(1)
    # Every sample redraws for the first hive. Some have done so before, for player 512's pick.
    hive, pick = result.groups
    assert hive.samples + pick.samples == SEEDS
    assert all(group.place.startswith("RNG.NextInt.result from") for group in result.groups)
    sample = to_debug(result)
    assert (sample.capture, sample.differences[0].path) == (pick.capture, "events/RNG.NextInt[0]/result")
    assert any("in ResearchProducer_Xeno" in line for line in sample.departure)


def test_a_draw_at_the_wrong_site_is_reported_though_every_value_is_right(plant):
    plant('"before a hive"', '"mood" if position == 211 else "before a hive"')
    result = match(1, seeds=3)
    assert (result.verdict, result.score.remaining) == ("departs", 0)
    (difference,) = to_debug(result).differences
    assert (difference.path, difference.b) == ("events/RNG.NextFloat[195]/site", "mood")


def test_two_commands_in_the_wrong_order_are_reported_though_the_save_is_right(plant):
    submitting = '    trace("ApplyTurnCommandBatch", batch=batch)'
    plant(submitting, f'    batch[1]["list14"].reverse()\n{submitting}')
    result = match(2)
    assert (result.verdict, result.score.remaining) == ("departs", 0)
    first = to_debug(result).differences[0]
    assert first.path == "events/ApplyTurnCommandBatch[1]/batch[player=32]/list14[0]/word0"
    assert (first.a, first.b) == ("700", "701")


def test_a_leaf_that_is_never_written_is_told_from_the_checksum_that_follows_from_it(plant):
    plant('player["ResRoll"].number = generator', "generator")
    result = match(1, seeds=3)
    assert not to_debug(result).departure
    assert {group.path: (group.samples, group.untouched) for group in result.leaves} == {
        f"{AUTOSAVE}:/Summary/Checksum": (3, 0),
        f"{AUTOSAVE}:/Sim/Player[*]/ResRoll": (3, 3),
    }
