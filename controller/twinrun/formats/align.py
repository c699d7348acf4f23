"""Lines up two sequences, so that an inserted or removed item shifts nothing else.

difflib is quadratic on repetitive input and hashes every item. This skips equal stretches at the speed
of a slice comparison and looks for the way back into step only around a mismatch.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import compress, count
from operator import eq, ne
from typing import Any

Mismatch = tuple[range, range]
"""The positions of some items of the first sequence, and of the items that the second has in their place."""
Skip = tuple[int, int]
"""How many items to pass over in the first sequence, and how many in the second."""
ItemKey = Callable[[Any], Hashable]
LineUp = Callable[[Sequence[Any], Sequence[Any], ItemKey | None], Iterator[Mismatch]]
"""`gaps` or `steady_gaps`."""

_IN_STEP = 3
"""So many equal items in a row put two sequences back in step. Fewer would do so on a blank line or a common value."""
_TELLING = 5
"""So many different items that are equal after a shift show that they really moved."""
_DENSE = 512
_LONGEST_SLICE = 1 << 16


def common_run(a: Sequence[Any], b: Sequence[Any], i: int, j: int) -> int:
    """Return how many items are equal from a[i] and b[j] on.

    It compares slices that double in length until one differs, and then halves them to find the first unequal item.
    """
    most = min(len(a) - i, len(b) - j)
    done, step, growing = 0, 1, True
    while step := min(step, most - done):
        if a[i + done : i + done + step] == b[j + done : j + done + step]:
            done += step
            if growing:
                step = min(2 * step, _LONGEST_SLICE)
        else:
            growing = False
            step //= 2
    return done


def gaps(a: Sequence[Any], b: Sequence[Any], key: ItemKey | None = None) -> Iterator[Mismatch]:
    """Yield the stretches that have no counterpart, in order. `key` stands in for items that cannot be hashed."""
    for left, right in _mismatches(a, b, _IN_STEP, key):
        if len(left) == len(right) == 1:
            yield left, right
            continue
        for ours, theirs in _refined(a[left.start : left.stop], b[right.start : right.stop], key):
            yield (
                range(left.start + ours.start, left.start + ours.stop),
                range(right.start + theirs.start, right.start + theirs.stop),
            )


def steady_gaps(a: Sequence[Any], b: Sequence[Any], key: ItemKey | None = None) -> Iterator[Mismatch]:
    """Yield what `gaps` does, but join a removal and an insertion that have little between them into one stretch.

    Among few values, such as counts and flags, some shift nearly always fits, and which one depends on the neighbours.
    A score compares two files with a third, and would call a leaf regressed that nobody touched. The two sides of a
    joined stretch are equally long, so they pair by position, and some of those pairs may be equal.
    """
    held: list[Mismatch] = []
    moved: set[Hashable] = set()
    for left, right in gaps(a, b, key):
        if held:
            between = (a[at] for at in range(held[-1][0].stop, left.start))
            for item in map(key, between) if key else between:
                moved.add(item)
                if len(moved) >= _TELLING:
                    yield from held
                    held = []
                    break
        if not held:
            moved.clear()
        held.append((left, right))
        ours, theirs = range(held[0][0].start, left.stop), range(held[0][1].start, right.stop)
        if len(ours) == len(theirs):
            yield ours, theirs
            held = []
    yield from held


def _refined(a: Sequence[Any], b: Sequence[Any], key: ItemKey | None) -> list[Mismatch]:
    """Line up the two sides of one mismatch item by item, or by position if that needs no more edits."""
    lined_up = list(_mismatches(a, b, 1, key))
    edits = sum(max(len(left), len(right)) for left, right in lined_up)
    if len(a) == len(b) and sum(map(ne, a, b)) <= edits:
        return [(range(at, at + 1), range(at, at + 1)) for at in range(len(a)) if a[at] != b[at]]
    return lined_up


def _mismatches(a: Sequence[Any], b: Sequence[Any], run: int, key: ItemKey | None) -> Iterator[Mismatch]:
    """Yield the stretches that differ. Each ends where `run` items in a row are equal again."""
    i = j = 0
    while True:
        equal = common_run(a, b, i, j)
        i, j = i + equal, j + equal
        if i == len(a) and j == len(b):
            return
        skip_a, skip_b = _way_back(a, b, i, j, run, key)
        yield range(i, i + skip_a), range(j, j + skip_b)
        i, j = i + skip_a, j + skip_b


def _way_back(a: Sequence[Any], b: Sequence[Any], i: int, j: int, run: int, key: ItemKey | None) -> Skip:
    """Return the fewest items to skip from a[i] and b[j] before `run` items are equal. It looks in growing windows."""
    rest_a, rest_b = len(a) - i, len(b) - j
    if rest_a == rest_b and a[i + 1 : i + 1 + run] == b[j + 1 : j + 1 + run]:
        return 1, 1  # One changed item is the commonest case, and nothing costs less.

    def cost(skip: Skip) -> tuple[int, int]:
        """Prefer a short skip, and one that leaves the two sequences with rests of the same length."""
        drift = skip[0] - skip[1]
        return 2 * max(skip) + abs(rest_a - rest_b - drift), abs(drift)

    window = 8
    while rest_a and rest_b:
        ours, theirs = a[i : i + window], b[j : j + window]
        if skips := _skips_to_equal_runs(_run_hashes(ours, run, key), _run_hashes(theirs, run, key)):
            # Keys may be equal where items are not, and skipping nothing would never end.
            return min(filter(any, skips), key=cost, default=(1, 1))
        if window >= max(rest_a, rest_b):
            break
        after_equal_items = list(compress(count(1), map(eq, ours, theirs)))
        if window >= _DENSE and len(after_equal_items) >= window // 4:
            # They are still in step, though too much differs to find a run. Searching on would read everything.
            return after_equal_items[-1], after_equal_items[-1]
        window *= 8
    return rest_a, rest_b


def _run_hashes(items: Sequence[Any], run: int, key: ItemKey | None) -> list[int]:
    """Return, for each position, a hash of the `run` items that begin there."""
    keys = list(map(key, items)) if key else items
    shifted = [keys[start:] for start in range(run)]
    return list(map(hash, zip(*shifted, strict=False)))


def _skips_to_equal_runs(left: list[int], right: list[int]) -> list[Skip]:
    """Return the candidates for a way back: pairs of positions at which the two lists have the same hash."""
    shared = set(left).intersection(right)
    if not shared:
        return []
    first_in_left: dict[int, int] = {}
    for at, run_hash in enumerate(left):
        if run_hash in shared:
            first_in_left.setdefault(run_hash, at)
    skips = [(first_in_left[run_hash], at) for at, run_hash in enumerate(right) if run_hash in shared]
    level = [(at, at) for at, (ours, theirs) in enumerate(zip(left, right, strict=False)) if ours == theirs]
    return skips + level
