"""Works out how easily agreement could have been chance."""

from collections import Counter
from collections.abc import Sequence
from math import comb


def coincidence(group: Sequence[str], others: Sequence[str]) -> float:
    """Return the chance that the runs of `group` all agree if being in it makes no difference.

    An exact permutation test: of all the ways to choose that many from all the runs, the share that agree.
    """
    pooled = Counter([*group, *others])
    return sum(comb(count, len(group)) for count in pooled.values()) / comb(pooled.total(), len(group))


def detectable_rate(samples: int) -> float:
    """Return how common something must be for this many samples to show it at least once, 19 times in 20."""
    return float(1 - 0.05 ** (1 / samples))


def unseen_rate(runs: int) -> float | None:
    """Return how common a second outcome must be for this many runs to show it 19 times in 20.

    The answer is None if the runs are too few to catch even one of two equally likely outcomes that reliably.
    """

    def missed(rate: float) -> float:
        return rate**runs + (1 - rate) ** runs

    return next((rate / 1000 for rate in range(1, 501) if missed(rate / 1000) <= 0.05), None)
