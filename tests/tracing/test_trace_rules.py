"""The rules by which traces are brought back into step, and by which a difference is believed."""

import itertools
import random

import numpy as np
import pytest

from twinrun.tracing.control import effect_of_tracing
from twinrun.tracing.instructions import decode
from twinrun.tracing.rejoining import rejoin
from twinrun.tracing.separating import luck_of
from twinrun.tracing.words import BLOCK, TICK


class Path:
    """A lane that has only blocks and ticks."""

    def __init__(self, numbers):
        self._words = np.array([TICK if number is None else BLOCK | number for number in numbers], np.uint32)

    def words(self, start, stop):
        return self._words[start:stop]


@pytest.mark.parametrize("turns", [1, 30, 5_000, 300_000])
def test_a_lane_that_idles_is_met_where_it_stops_and_not_at_the_other_s_next_wait(turns):
    work, idle = list(range(10, 30)), [1, 2, 3]
    mine, theirs = Path(idle * turns + work + idle + work), Path(work + idle * 4 + work)
    assert rejoin(mine, 0, theirs, 0) == (3 * turns, 0)


def test_two_detours_meet_where_they_end():
    chance = random.Random(1)
    for _ in range(200):
        rest = list(range(1000, 1000 + chance.randint(1, 300)))
        first, second = (
            [start + chance.randrange(20) for _ in range(chance.randint(1, 200))] for start in (1, 100)
        )
        assert rejoin(Path(first + rest), 0, Path(second + rest), 0) == (len(first), len(second))


def test_lanes_meet_at_the_next_tick_at_the_latest_and_never_beyond_it():
    assert rejoin(Path([1, 2, None, 7, 8]), 0, Path([7, 8, 9, None, 7, 8]), 0) == (2, 3)
    assert rejoin(Path([1, 2, 3]), 0, Path([4, 5]), 0) is None


def test_luck_is_the_share_of_all_tosses_of_a_coin_that_follow_the_outcomes():
    outcomes = "aaabbb"
    tosses = [each for each in itertools.product((0, 1), repeat=6) if len(set(each)) == 2]
    following = [each for each in tosses if len(set(zip(outcomes, each, strict=True))) == 2]
    assert luck_of(outcomes, following[0]) == pytest.approx(len(following) / len(tosses))
    assert luck_of("abc", [1, 2, 3]) == 1


@pytest.mark.parametrize(
    ("traced", "untraced", "effect"),
    [
        ("aaaa", "aa", "none"),
        ("abab", "ab", "varies anyway"),
        ("abab", "aa", "unknown"),
        ("bb", "aa", "unknown"),
        ("bb", "a" * 16, "changes"),
        ("bcdefghi", "a" * 8, "changes"),
        ("a" * 12, "bcdefghi", "changes"),
    ],
)
def test_tracing_is_blamed_only_when_chance_cannot_explain_the_outputs(traced, untraced, effect):
    assert effect_of_tracing(traced, untraced) == effect


@pytest.mark.parametrize(
    ("architecture", "code", "reads", "writes"),
    [
        ("arm64", "1f00016b", {"x0": 4, "x1": 4}, {"flags"}),  # cmp w0, w1
        ("arm64", "00b0819a", {"x0": 8, "x1": 8, "flags": 1}, {"x0"}),  # csel x0, x0, x1, lt
        ("ia32", "31c0", {}, {"eax", "flags"}),  # xor eax, eax
        ("ia32", "8945fc", {"eax": 4, "ebp": 4}, {"[ebp - 4]"}),  # mov [ebp - 4], eax
        ("x64", "4084ff", {"rdi": 1}, {"flags"}),  # test dil, dil
        ("x64", "4489c0", {"r8": 4}, {"rax"}),  # mov eax, r8d
    ],
)
def test_an_instruction_names_what_it_reads_and_writes(architecture, code, reads, writes):
    (instruction,) = decode(architecture, bytes.fromhex(code), 0)
    assert (instruction.reads, instruction.writes) == (reads, writes)
