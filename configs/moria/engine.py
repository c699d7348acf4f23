"""Rolls the stats of a human as Moria does, and writes its trace. Its argument is the seed, in hexadecimal."""

import json
import sys
from pathlib import Path

MODULUS = 2**31 - 1
state = int(sys.argv[1], 16) % (MODULUS - 1) + 1
trace = []


def next_word():
    global state
    state = state * 16807 % MODULUS
    return state


def roll(sides, site):
    result = next_word() % sides + 1
    trace.append({"hook": "rng.randomNumber", "site": site, "bound": sides, "result": result})
    return result


def roll_stats():
    """Return six stats of three dice each. All are rolled again until their total is neither poor nor great."""
    while True:
        dice = [roll(sides, "stat") for _ in range(6) for sides in (3, 4, 5)]
        if 42 < sum(dice) < 54:
            return [5 + sum(dice[first : first + 3]) for first in range(0, 18, 3)]


for _ in range(next_word() % 100 + 1):  # The game throws away its first words.
    next_word()
for _ in range(6):
    roll(3, "shopkeeper")
stats = roll_stats()
roll(4, "social class")
for _ in range(7):
    roll(100, "history")
roll(6, "age")
trace += [{"hook": "stat", "value": value} for value in stats]
Path("trace.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in trace))
