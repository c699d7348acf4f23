"""The algorithms by themselves: against the real C library, and against plain arithmetic."""

import ctypes
import random
from itertools import islice

import numpy as np
import pytest

from twinrun.algorithms import algorithm_of, user_algorithm
from twinrun.algorithms.libraries import LIBRARY_GENERATORS
from twinrun.algorithms.protocol import Readings, ResultForm, Results, Seeded
from twinrun.algorithms.stepping import StateLayout

SEEDS = [0, 1, 42, 2**31 - 1, 2**31, 2**31 + 1, 2**32 - 1, *random.Random(1).choices(range(2**32), k=20)]


@pytest.mark.parametrize(
    ("name", "seed", "draw"), [("glibc", "srand", "rand"), ("drand48", "srand48", "lrand48")]
)
def test_a_librarys_words_are_those_of_this_machines_c_library(name, seed, draw):
    libc = ctypes.CDLL(None)
    for value in SEEDS:
        libc[seed](ctypes.c_ulong(value))
        assert LIBRARY_GENERATORS[name].outputs(value, 400).tolist() == [libc[draw]() for _ in range(400)]


def test_the_other_libraries_give_their_published_values():
    assert [word >> 16 for word in islice(LIBRARY_GENERATORS["msvc"].words(1), 5)] == [
        41,
        18467,
        6334,
        26500,
        19169,
    ]
    # The C++ standard requires these of the 10,000th draw.
    assert LIBRARY_GENERATORS["minstd_rand0"].outputs(1, 10_000)[-1] == 1043618065
    assert LIBRARY_GENERATORS["minstd_rand"].outputs(1, 10_000)[-1] == 399268537


def expression(chance, depth):
    """A random expression over x and y, and the same in Python with every overflow spelled out."""
    if depth == 0:
        leaf = chance.choice(["x", "y", str(chance.getrandbits(chance.choice([3, 32, 64])))])
        return leaf, leaf
    (a, left), (b, right) = expression(chance, depth - 1), expression(chance, chance.randrange(depth))
    operator, divisor = chance.choice("+-*&|^"), chance.randrange(1, 2**40)
    text, plain = chance.choice(
        [
            (f"{a} {operator} {b}", f"{left} {operator} {right}"),
            (f"{a} << {b}", f"{left} * 2 ** ({right} % 64)"),
            (f"{a} >> {b}", f"{left} // 2 ** ({right} % 64)"),
            (f"{a} % {divisor}", f"{left} % {divisor}"),
            (f"{a} / {divisor}u", f"{left} // {divisor}"),
            (f"~{a}", f"~{left}"),
            (f"-{a}", f"-{left}"),
            (f"u16({a})", f"{left} % 65536"),
            (f"rotl32({a}, {b})", f"int((format({left} % 2**32, '032b') * 2)[{right} % 32 :][:32], 2)"),
            (f"rotr64({a}, {b})", f"int((format({left}, '064b') * 2)[64 - {right} % 64 :][:64], 2)"),
        ]
    )
    return f"({text})", f"(({plain}) % 2**64)"


def test_a_step_computes_in_64_bits_on_numbers_and_on_arrays_alike():
    chance = random.Random(2)
    for _ in range(400):
        text, plain = expression(chance, 3)
        step = user_algorithm(
            {"x": "u64", "y": "u32"}, f"t = {text}; y ^= t  # y is cut to its type\nx = t"
        ).step
        x, y = chance.getrandbits(64), chance.getrandbits(32)
        value = eval(plain, {"x": x, "y": y})
        assert step((x, y)) == (value, (y ^ value) % 2**32), text
        on_arrays = step((np.array([x], np.uint64), np.array([y], np.uint64)))
        assert tuple(int(np.ravel(word)[0]) for word in on_arrays) == step((x, y)), text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x = __import__('os').getpid()", "cannot be part of a step"),
        ("x = open(1)", "no function 'open'"),
        ("import os", "not an assignment"),
        ("while x: x = 1", "not an assignment"),
        ("x = x ** x", "cannot be part"),
        ("x = 1.5", "cannot be part"),
        ("x = True", "cannot be part"),
        ("x = x % x", "divisor"),
        ("x /= 0", "divisor"),
        ("x = 010", "cannot read"),
        ("x = z", "'z' has no value yet"),
        ("t = x", "changes no word"),
        ("", "changes no word"),
        ("x = rotl32(x)", r"write rotl32\(value, bits\)"),
        ("x = 0x10000000000000000", "does not fit"),
        ("x = " + "-" * 900 + "x", "at most 300"),
        ("x = " + "(" * 400 + "x" + ")" * 400, "cannot read"),
        ("x = 1;" * 200, "1,000 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_anything_but_arithmetic_is_refused_as_a_step(text, cause):
    with pytest.raises(ValueError, match=cause):
        user_algorithm({"x": "u32"}, text)


def test_a_states_words_are_read_from_where_c_puts_them():
    chance = random.Random(3)
    types = {8: ctypes.c_uint8, 16: ctypes.c_uint16, 32: ctypes.c_uint32, 64: ctypes.c_uint64}
    for _ in range(100):
        bits = chance.choices(list(types), k=chance.randint(1, 4))
        words = tuple(map(chance.getrandbits, bits))
        fields = [(f"w{number}", types[width]) for number, width in enumerate(bits)]
        memory = bytes(type("State", (ctypes.Structure,), {"_fields_": fields})(*words))
        layout = StateLayout(tuple(bits))
        parts = [
            int.from_bytes(memory[part.offset : part.offset + part.size], "little") for part in layout.parts
        ]
        assert layout.words(parts) == words


def readings(values, drawing, results=None):
    """The readings of one object, whose state or counter has these values. The first only starts the account."""
    values, count = np.array([values], np.uint64), len(values) - 1
    zeros = np.zeros(count, np.int64)
    return Readings(
        account=zeros,
        site=zeros,
        counter=values[0, 1:].view(np.int64),
        state=values[:, 1:],
        drawing=np.resize(drawing, count),
        is_first=np.zeros(count, bool),
        previous_state=values[:, :-1],
        counted=np.diff(values[0].view(np.int64)),
        results=results,
    )


def stepped(keys, gaps, drawing=False):
    algorithm, states = algorithm_of(keys), [(12345,)]
    for gap in gaps:
        states.append(states[-1])
        for _ in range(gap):
            states[-1] = algorithm.step(states[-1])
    follower = algorithm.follower(0)
    return follower.distances(readings([state for (state,) in states], drawing)), follower.remarks()


@pytest.mark.parametrize("modulus", [2**64, 2**32, 2**31 - 1])
@pytest.mark.parametrize("many", [3, 200])
def test_stepping_finds_every_gap_up_to_the_limit_and_none_beyond(modulus, many):
    chance = random.Random(many)
    gaps = [*(chance.choice([0, 1, 2, 300, 999, 1000]) for _ in range(many)), 1001]
    found, remarks = stepped(
        {"lcg": {"multiplier": 48271, "increment": 1, "modulus": modulus}, "max_gap": 1000}, gaps
    )
    assert found.words[:-1].tolist() == gaps[:-1]
    assert found.exact.all()
    assert np.flatnonzero(found.replaced).tolist() == [many]
    assert "within 1,000 words" in remarks.notes[0]


def test_a_load_leaves_later_gaps_countable_and_many_loads_shorten_the_search_with_a_note():
    keys = {"lcg": {"multiplier": 48271, "modulus": 2**31 - 1}, "max_gap": 1000}
    found, remarks = stepped(keys, [5000, 900, 5000, 900, 200])
    assert found.replaced.tolist() == [True, False, True, True, False]
    assert "1 more were looked for within only 256" in remarks.notes[0]


def test_a_gap_in_a_short_cycle_is_only_a_lower_bound_unless_max_gap_is_shorter():
    keys = {"lcg": {"multiplier": 25173, "increment": 13849, "modulus": 65536}}
    found, remarks = stepped(keys, [65536 + 5, 1], drawing=[False, True])
    assert (found.words.tolist(), found.exact.tolist()) == ([5, 1], [False, True])
    assert "repeats after 65,536 words" in remarks.notes[0]
    found, remarks = stepped(keys | {"max_gap": 1000}, [5])
    assert (found.words.tolist(), found.exact.tolist(), remarks.notes) == ([5], [True], [])


def test_a_counter_that_wraps_gives_a_lower_bound_unless_max_gap_is_shorter():
    counts = readings([254, 255, 0, 0, 7, 200], drawing=[True, True, False, False, False])
    found = algorithm_of({"wrap": 256}).follower(1).distances(counts)
    assert (found.words.tolist(), found.exact.tolist()) == (
        [1, 1, 0, 7, 193],
        [True, True, True, False, False],
    )
    found = algorithm_of({"wrap": 256, "max_gap": 100}).follower(1).distances(counts)
    assert (found.exact.all(), found.replaced.tolist()) == (True, [False] * 4 + [True])


def replayed(positions, seed=7):
    """What becomes of Visual C++'s results at these positions, when the hooks saw the seed 7."""
    words = list(islice(LIBRARY_GENERATORS["msvc"].words(seed), max(positions) + 1))
    values = np.repeat(np.array([words[position] >> 16 for position in positions], np.uint64), 2)
    is_exit = np.resize([False, True], len(values))
    results = Results(values, np.full(len(values), ResultForm.UNSIGNED), is_exit)
    follower = algorithm_of({"algorithm": "msvc", "draws": {}}).follower(0)
    follower.start(0, Seeded(7, b"", 0, [0]))
    found = follower.distances(readings([0] * (len(values) + 1), is_exit, results))
    return None if follower.remarks().doubts else found.words[::2].tolist()


def test_a_gap_among_narrow_results_is_believed_only_if_enough_of_them_follow():
    assert replayed([0, 1, 5, 6, 7, 100, 101]) == [0, 0, 3, 0, 0, 92, 0]
    assert replayed([0, 1, 5]) is None
    assert replayed([0, 5, 9, 10, 11]) is None


def test_results_of_another_seed_are_never_taken_for_a_gap():
    assert [replayed(range(draws), seed) for seed in range(8, 20) for draws in (1, 2, 9)] == [None] * 36
