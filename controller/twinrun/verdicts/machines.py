"""Tells a difference between machines from one between processes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import comb

ResultsByGuest = Mapping[str, Sequence[str]]


def by_guest(guests_and_results: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for guest, result in guests_and_results:
        grouped.setdefault(guest, []).append(result)
    return grouped


def each_agrees_with_itself(results: ResultsByGuest) -> bool:
    return all(len(set(there)) == 1 for there in results.values())


def alike(results: ResultsByGuest) -> list[list[str]]:
    """Group guests that each agree with themselves by their result. The largest group comes first."""
    groups: dict[str, list[str]] = {}
    for guest, there in results.items():
        groups.setdefault(there[0], []).append(guest)
    return sorted(groups.values(), key=len, reverse=True)


def chance_of_keeping_to_guests(results: ResultsByGuest) -> float:
    """Return the chance that every guest would agree with itself, as all do here, if guests made no difference.

    For each result in turn, this counts the ways to deal its runs among those that are left so that they fill
    whole guests, as a share of all the ways to deal them.
    """
    left = {guest: len(there) for guest, there in results.items()}
    chance = 1.0
    for group in alike(results):
        runs = sum(left[guest] for guest in group)
        chance *= _ways_to_sum(left.values(), runs) / comb(sum(left.values()), runs)
        left = {guest: size for guest, size in left.items() if guest not in group}
    return chance


def how_they_differ(results: ResultsByGuest) -> str:
    """Say which guests differ from which, where each agrees with itself."""
    most, *others = alike(results)
    if len(others) == 1 and len(others[0]) == 1 and len(most) > 1:
        return f"{others[0][0]} is the odd one out, and {', '.join(most)} agree"
    if len(most) == 1:
        return f"{', '.join(results)} each have a result of their own"
    return "the guests fall into groups that agree: " + "; ".join(map(", ".join, [most, *others]))


def _ways_to_sum(sizes: Iterable[int], total: int) -> int:
    """Return how many choices among these sizes add up to the total."""
    ways = Counter({0: 1})
    for size in sizes:
        ways += Counter({reached + size: number for reached, number in ways.items()})
    return ways[total]
