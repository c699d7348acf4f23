"""How much evidence a verdict needs. What a run costs has no part in it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Standard:
    agreeing: int
    """How many runs must agree."""
    pinned_luck: float
    """The most that the agreement of pinned runs may owe to chance."""
    extra_runs: int
    """How many runs a check may add to each arm's first few before it gives up as inconclusive."""


FULL = Standard(agreeing=6, pinned_luck=1 / 80, extra_runs=60)
"""Six runs miss one of two equally likely outcomes 1 time in 32.

A check tests its pins again after every run, which gives a useless pin several chances. Asking for 1 in 80
each time keeps their sum under 1 in 50, as tests/checking/test_error_rates.py shows.
"""

PINNED_LUCK = 1 / 20
"""The most that pinned agreement may owe to chance, however few runs the user asks for."""

REDUCED = Standard(agreeing=2, pinned_luck=PINNED_LUCK, extra_runs=30)
"""The lower standard that applies when the user asks for few runs."""

PERTURBED_LUCK = 1 / 200
"""The most that a difference between bare and hooked runs may owe to chance, if the hooks are to be blamed."""


def standard_for(asked_runs: int | None) -> Standard:
    """Return the full standard, unless the user asked for fewer runs than it needs."""
    if asked_runs is not None and asked_runs < FULL.agreeing:
        return REDUCED
    return FULL
