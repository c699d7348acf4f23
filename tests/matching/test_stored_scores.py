"""The rules by which a sample has got worse, as pure functions."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from twinrun.matching.baseline import StoredScore, against_baseline, what_got_worse
from twinrun.matching.finding import MatchedSample, StoredCheck
from twinrun.matching.judge import judge_samples
from twinrun.matching.remaining import UNLISTED
from twinrun.matching.result import status_of

LEAVES = st.sets(st.sampled_from([f"a.sav:/Player[{player}]/{name}" for player in (1, 2) for name in "XYZ"]))


def sample(leaves=(), name="one", **more):
    keys = {"remaining": dict.fromkeys(leaves, 1), **more}
    departs = any(keys.get(key) for key in ("remaining", "failure", "agreed"))
    equal = not departs and not more.get("faults")
    place = "somewhere" if departs else None
    return MatchedSample(sample=name, capture=name, seeds="", command="", equal=equal, place=place, **keys)


@given(LEAVES, LEAVES)
def test_a_sample_is_worse_exactly_if_a_leaf_differs_that_did_not(before, now):
    assert bool(what_got_worse(sample(before), sample(now))) == bool(now - before)


@given(LEAVES)
def test_a_new_failure_is_always_worse_and_its_mending_never(leaves):
    crashed = sample(["a.sav"], failure="crashed")
    assert what_got_worse(sample(leaves), crashed) == "the engine crashed"
    assert what_got_worse(crashed, sample(leaves)) is None


def test_an_engine_that_always_fails_can_still_get_worse():
    before = sample(["a.sav:/X"], failure="exited with 1")
    assert what_got_worse(before, before) is None
    assert what_got_worse(before, sample(["a.sav:/Y"], failure="exited with 1")) == "a.sav:/Y now differs"
    assert what_got_worse(before, sample(["a.sav:/Y"])) == "a.sav:/Y now differs"


def test_one_stored_failure_does_not_excuse_every_new_sample():
    stored = StoredScore([sample(["a.sav"], "crashing", failure="crashed"), sample(["a.sav:/X"])])
    worse = against_baseline(Path("score"), stored, [sample(["a.sav:/Y"], "new")], None).worse
    assert worse == {"new": "a.sav:/Y differs, as in no stored sample"}


@pytest.mark.parametrize(
    ("now", "is_worse"),
    [
        ("0x10-0x1f", False),
        ("0x12-0x14", False),
        ("0xf-0x14", True),
        ("0x12-0x20", True),
        ("0x30-0x30", True),
    ],
)
def test_a_range_of_bytes_is_worse_only_if_it_leaves_the_earlier_ones(now, is_worse):
    before = sample(["a:bytes 0x10-0x1f", "a:bytes 0x40-0x41"])
    assert bool(what_got_worse(before, sample([f"a:bytes {now}"]))) == is_worse


def test_ranges_past_the_listed_ones_are_compared_by_their_number():
    before = sample(remaining={"a:bytes 0x10-0x1f": 1, f"a:{UNLISTED}": 3})
    assert not what_got_worse(before, sample(remaining={"a:bytes 0x80-0x81": 1, f"a:{UNLISTED}": 2}))
    assert what_got_worse(before, sample(remaining={"a:bytes 0x80-0x81": 1, f"a:{UNLISTED}": 3}))


def test_an_added_line_that_only_moves_is_no_loss():
    assert not what_got_worse(sample(["a:line 2", "a:line 7 of b"]), sample(["a:line 8 of b"]))
    assert what_got_worse(sample(["a:line 7 of b"]), sample(["a:line 7 of b", "a:line 9 of b"]))


def test_an_earlier_departure_in_any_part_of_the_trace_is_worse():
    before = sample(agreed={"trace": 5, "hook draw": 40})
    assert what_got_worse(before, sample(agreed={"trace": 9, "hook draw": 40})) is None
    assert "hook draw departs after 39" in what_got_worse(
        before, sample(agreed={"trace": 9, "hook draw": 39})
    )
    assert "hook move now departs" in what_got_worse(before, sample(agreed={"trace": 5, "hook move": 90}))


def test_a_trace_that_loses_a_hook_is_worse_though_it_still_matches():
    stored = StoredScore([sample(events=9)])
    assert status_of("matches", against_baseline(Path("score"), stored, [sample(events=4)], None)) == 1


def test_a_file_that_is_written_for_the_first_time_is_no_loss():
    assert what_got_worse(sample(["a.sav"]), sample(["a.sav:/X"])) is None
    assert what_got_worse(sample(["a.sav:/X"]), sample(["a.sav"]))


def test_very_many_leaves_are_compared_by_how_many_each_group_has():
    before = sample(remaining={"a.sav:/Player[*]/X": 2}, grouped=True)
    assert what_got_worse(before, sample([f"a.sav:/Player[{n}]/X" for n in (7, 8)])) is None
    assert what_got_worse(before, sample([f"a.sav:/Player[{n}]/X" for n in (7, 8, 9)]))


def test_a_new_sample_may_only_be_wrong_as_a_stored_one_was_and_proves_nothing_alone():
    old = sample(["a.sav:/Player[1]/X"])

    def status(*samples):
        return status_of("departs", against_baseline(Path("score"), StoredScore([old]), samples, None))

    assert status(old, sample(["a.sav:/Player[2]/X"], "new")) == 0
    assert status(old, sample(["a.sav:/Player[2]/Y"], "new")) == 1
    assert status(sample(["a.sav:/Player[2]/X"], "new")) == 3


@given(st.lists(st.sampled_from(["equal", "departs", "blind"]), max_size=4), st.integers(0, 4), st.booleans())
def test_it_matches_only_if_every_wanted_sample_is_equal_and_unperturbed(kinds, wanted, perturbed):
    made = {"equal": sample(), "departs": sample(["a"]), "blind": sample(faults=("A value is missing.",))}
    check = StoredCheck("perturbed", "finding", pinned=True) if perturbed else None
    verdict = judge_samples([made[kind] for kind in kinds], wanted=wanted, check=check).verdict
    assert (verdict == "matches") == (set(kinds) == {"equal"} and len(kinds) >= wanted and not perturbed)
    assert (verdict == "departs") == ("departs" in kinds and not perturbed)
