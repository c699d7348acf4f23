"""Lines up two sequences, so that an inserted or removed item shifts nothing else.

difflib is quadratic on repetitive input and hashes every item. This skips equal stretches at the speed
of a slice comparison and looks for the way back into step only around a mismatch.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import compress, count
from operator import eq, ne
from typing import Any

Gap = tuple[range, range]
Key = Callable[[Any], Hashable]

# Fewer equal items in a row would fall into step on a blank line or a common value.
_IN_STEP = 3
_DENSE = 512
_LONGEST_SLICE = 1 << 16


def common_run(a: Sequence[Any], b: Sequence[Any], i: int, j: int) -> int:
    """How many items are equal from a[i] and b[j] on."""
    most = min(len(a) - i, len(b) - j)
    done, step, growing = 0, 1, True
    while step := min(step, most - done):
        equal = a[i + done : i + done + step] == b[j + done : j + done + step]
        done += step * equal
        growing &= equal
        step = min(2 * step, _LONGEST_SLICE) if growing else step if equal else step // 2
    return done


def gaps(a: Sequence[Any], b: Sequence[Any], key: Key | None = None) -> Iterator[Gap]:
    """The stretches with no counterpart, in order. `key` stands in for items that cannot be hashed."""
    for left, right in _gaps(a, b, _IN_STEP, key):
        if len(left) == len(right) == 1:
            yield left, right
            continue
        part_a, part_b = a[left.start : left.stop], b[right.start : right.stop]
        fine = list(_gaps(part_a, part_b, 1, key))
        edits = sum(max(len(x), len(y)) for x, y in fine)
        if len(left) == len(right) and sum(map(ne, part_a, part_b)) <= edits:
            fine = [(range(k, k + 1),) * 2 for k in range(len(left)) if part_a[k] != part_b[k]]
        for x, y in fine:
            yield (
                range(left.start + x.start, left.start + x.stop),
                range(right.start + y.start, right.start + y.stop),
            )


def _gaps(a: Sequence[Any], b: Sequence[Any], run: int, key: Key | None) -> Iterator[Gap]:
    i = j = 0
    while True:
        equal = common_run(a, b, i, j)
        i, j = i + equal, j + equal
        if i == len(a) and j == len(b):
            return
        skip_a, skip_b = _way_back(a, b, i, j, run, key)
        yield range(i, i + skip_a), range(j, j + skip_b)
        i, j = i + skip_a, j + skip_b


def _way_back(
    a: Sequence[Any], b: Sequence[Any], i: int, j: int, run: int, key: Key | None
) -> tuple[int, int]:
    """The fewest items to skip on each side before `run` items are equal."""
    rest_a, rest_b = len(a) - i, len(b) - j
    if rest_a == rest_b and a[i + 1 : i + 1 + run] == b[j + 1 : j + 1 + run]:
        return 1, 1  # One changed item is the commonest case, and nothing costs less.

    def cost(skip: tuple[int, int]) -> tuple[int, int]:
        drift = skip[0] - skip[1]
        return 2 * max(skip) + abs(rest_a - rest_b - drift), abs(drift)

    window = 8
    while rest_a and rest_b:
        left, right = _runs(a[i : i + window], run, key), _runs(b[j : j + window], run, key)
        if shared := set(left).intersection(right):
            first = {item: x for x, item in reversed(list(enumerate(left))) if item in shared}
            skips = [(first[item], y) for y, item in enumerate(right) if item in shared]
            skips += [(k, k) for k, (x, y) in enumerate(zip(left, right, strict=False)) if x == y]
            # Keys may be equal where items are not, and skipping nothing would never end.
            return min(filter(any, skips), key=cost, default=(1, 1))
        if window >= max(rest_a, rest_b):
            break
        level = list(compress(count(1), map(eq, a[i : i + window], b[j : j + window])))
        if window >= _DENSE and len(level) >= window // 4:
            # Still in step, though too much differs to find a run. Searching on would read everything.
            return level[-1], level[-1]
        window *= 8
    return rest_a, rest_b


def _runs(items: Sequence[Any], run: int, key: Key | None) -> list[int]:
    keys = list(map(key, items)) if key else items
    return list(map(hash, zip(*(keys[k:] for k in range(run)), strict=False)))
