"""Where two walked values differ: named fields by their values, and everything else byte by byte."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple

from twinrun.captures.equality import same
from twinrun.captures.notes import Notes
from twinrun.captures.values import (
    BEYOND,
    NOT_FOLLOWED,
    Gap,
    Pointer,
    Record,
    Role,
    bare,
    jsonable,
)
from twinrun.formats.base import Difference, shorten
from twinrun.wording import count

_DERIVED = ("wire", "unnamed")
_ABSENT = object()
UNUSED, LOCAL = "unused slot", "heap pointer"


class Place(NamedTuple):
    path: str
    pattern: str
    """The path with `*` for every index, which all elements of one kind share."""

    def field(self, name: str) -> "Place":
        return Place(f"{self.path}/{name}", f"{self.pattern}/{name}")

    def element(self, label: object) -> "Place":
        return Place(f"{self.path}[{label}]", f"{self.pattern}[*]")


class Loose(NamedTuple):
    """The bytes of two elements that no field's value speaks for."""

    place: Place
    a: Record
    b: Record
    roles: bytes
    """Each byte's `Role`. It is `FIELD` for those that are not loose."""
    differing: frozenset[int]

    def mask_key(self, role: int) -> str:
        """What has no name may be garbage in one element and data in the next, or data only once a gate is set."""
        if role != Role.UNNAMED:
            return self.place.pattern
        gates = [name for name, value in self.a.items() if bare(value) is True]
        return self.place.path + f" with {', '.join(gates)}" * bool(gates)


@dataclass(frozen=True)
class Unproven:
    """Two values that look alike, of which at least part is missing by mishap."""

    path: str
    reason: str


Finding = Difference | Loose | Unproven


class Comparer:
    """Counts what it has `left_out`, by the reason."""

    def __init__(self, a: Notes, b: Notes) -> None:
        self.notes = a, b
        self.left_out: Counter[str] = Counter()

    def values(self, a: Any, b: Any, place: Place) -> Iterator[Finding]:
        a, b = bare(a), bare(b)
        if isinstance(a, Gap) and isinstance(b, Gap) and a.reason == b.reason:
            if a.reason in (BEYOND, NOT_FOLLOWED):
                self.left_out[a.reason] += 1
            else:
                yield Unproven(place.path, a.reason)
            yield from self.values(a.part, b.part, place)
        elif isinstance(a, Record) and isinstance(b, Record) and a.unused == b.unused:
            yield from self._records(a, b, place)
        elif isinstance(a, list) and isinstance(b, list):
            labels = _labels(a if len(a) >= len(b) else b)
            for label, x, y in zip_longest(labels, a, b, fillvalue=_ABSENT):
                if not same(x, y):
                    yield from self.values(x, y, place.element(label))
        elif isinstance(a, Pointer) and isinstance(b, Pointer) and a.is_local and b.is_local:
            self.left_out[LOCAL] += 1
        elif not same(a, b):
            yield Difference(place.path, *shorten(_shown(a), _shown(b)))

    def _records(self, a: Record, b: Record, place: Place) -> Iterator[Finding]:
        if a.unused:
            self.left_out[UNUSED] += 1
            return
        for name in {**a, **b}:
            x, y = a.get(name, _ABSENT), b.get(name, _ABSENT)
            if same(x, y) or name in _DERIVED:
                continue
            if name not in a.noise or name not in b.noise or isinstance(bare(x), Gap):
                yield from self.values(x, y, place.field(name))
        if len(a.data) != len(b.data):
            yield Difference(place.path, count(len(a.data), "byte"), count(len(b.data), "byte"))
        roles, loose = _loose(bytes(a.roles), bytes(b.roles))
        if not loose:
            return
        ours, theirs, size = a.data, b.data, self.notes[0].pointer_size
        differing = {at for at in loose if ours[at] != theirs[at]}
        for start in {at - at % size for at in differing}:
            if loose.issuperset(word := range(start, start + size)):
                left, right = self.pointers(a, b, word)
                differing.difference_update(word if left and left == right else ())
        yield Loose(place, a, b, roles, frozenset(differing))

    def pointers(self, a: Record, b: Record, word: range) -> list[str | None]:
        """Each side's word as `module+0xRVA`, if it points into a module."""
        addresses = (int.from_bytes(each.data[word.start : word.stop], "little") for each in (a, b))
        return [
            notes.name(address) if notes.module_at(address) else None
            for notes, address in zip(self.notes, addresses, strict=True)
        ]


@lru_cache(1 << 10)
def _loose(ours: bytes, theirs: bytes) -> tuple[bytes, frozenset[int]]:
    """The roles that two elements' bytes have in common, and the offsets of those that are no field in either."""
    roles = bytes(Role.FIELD if Role.FIELD in pair else min(pair) for pair in zip(ours, theirs, strict=False))
    return roles, frozenset(at for at, role in enumerate(roles) if role != Role.FIELD)


def _labels(elements: list[Any]) -> list[object]:
    """An element's key where that tells it from the others, and otherwise its index."""
    keys = [
        f"{each.key}={bare(each[each.key])}" if isinstance(each, Record) and each.key else None
        for each in elements
    ]
    seen = Counter(keys)
    return [key if key and seen[key] == 1 else index for index, key in enumerate(keys)]


def _shown(value: Any) -> str | None:
    if value is _ABSENT or value is None:
        return None
    if isinstance(value, Record) and value.unused:
        return f"({UNUSED})"
    if isinstance(value, Gap | Pointer):
        return str(value)
    return json.dumps(jsonable(value), ensure_ascii=False)
