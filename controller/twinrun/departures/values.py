"""Compares what the original recorded with what an engine gave, which may be in the form that JSON has."""

import json
import re
import struct
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any

import numpy as np

from twinrun.captures.equality import Storage, equals
from twinrun.captures.values import Gap, Pointer, Record, bare, jsonable
from twinrun.departures.trace import NOT_GIVEN
from twinrun.formats.base import Difference, shorten
from twinrun.structures.elements import DERIVED_KEYS, WalkPath, element_labels

_NULL = re.compile(r"(0[xX])?0+|\(nil\)")
"""How the C libraries print a null pointer."""


def plainly_equal(recorded: list[Any], given: list[Any], storage: Storage) -> bool:
    """Return whether two columns are certainly equal. This is `equals` in bulk, for the commonest types."""
    kinds = set(map(type, recorded))
    if kinds == {float} and set(map(type, given)) <= {float, int}:
        try:
            with np.errstate(over="ignore"):
                ours = np.array(given, np.float32 if storage is Storage.SINGLE else np.float64)
        except OverflowError:
            return False
        return bool(np.isfinite(ours).all()) and np.array(recorded, ours.dtype).tobytes() == ours.tobytes()
    return kinds in ({int}, {str}, {bool}) and recorded == given and set(map(type, given)) == kinds


def as_shown(value: object) -> str | None:
    return None if value is NOT_GIVEN else json.dumps(jsonable(value), ensure_ascii=False, default=repr)


class ValueComparer:
    """Compares values, and the elements of walks one by one. It remembers what it could not compare."""

    def __init__(self) -> None:
        self.left_out: dict[str, None] = {}
        """The fields of walked elements that the engine did not give, as a set that keeps its order."""
        self.unproven: Counter[str] = Counter()
        """How often the engine gave a value that the capture lacks, by its place."""

    def differences(self, value: Any, given: Any, place: WalkPath, storage: Storage) -> Iterator[Difference]:
        """Yield the innermost places at which the two differ."""
        value, given = bare(value), _plain(given)
        if isinstance(value, Gap) and given is not NOT_GIVEN:
            if given != value and given != jsonable(value):
                self.unproven[f"{place.pattern} ({value.reason})"] += 1
        elif isinstance(value, dict) and isinstance(given, Mapping):
            yield from self._fields(value, given, place)
        elif isinstance(value, list) and isinstance(given, list | tuple):
            yield from self._elements(value, given, place, storage)
        elif not _is_equal(value, given, storage):
            yield Difference(place.path, *shorten(as_shown(value), as_shown(given)))

    def walk_differences(self, walk: Any, given: Any, place: WalkPath) -> Iterator[Difference]:
        """Compare a walk with its value, which may come with the walk's settings as `show --jsonl` has it."""
        if isinstance(walk, dict):
            if isinstance(given, Mapping) and given.keys() == walk.keys():
                given = given["value"]
            walk = walk["value"]
        return self.differences(walk, given, place, Storage.TYPED)

    def _fields(
        self, record: dict[str, Any], given: Mapping[str, Any], place: WalkPath
    ) -> Iterator[Difference]:
        if _is_unused(record):
            return  # The slot holds garbage.
        noise = record.noise if isinstance(record, Record) else {}
        for name in {**record, **given}:
            if name in DERIVED_KEYS or name in noise:
                continue
            if name in given:
                value, storage = _as_stored(record, name)
                yield from self.differences(value, given[name], place.field(name), storage)
            elif record[name] not in (None, []):
                self.left_out[place.field(name).pattern] = None

    def _elements(
        self, elements: list[Any], given: list[Any] | tuple[Any, ...], place: WalkPath, storage: Storage
    ) -> Iterator[Difference]:
        labels = element_labels(elements)
        in_use = [at for at, element in enumerate(elements) if not _is_unused(element)]
        # An engine has no unused slots, and `show --jsonl` has them all.
        if len(given) != len(elements) or not all(
            _is_like(elements[at], given[at]) for at in _rest(in_use, given)
        ):
            elements, labels = [elements[at] for at in in_use], [labels[at] for at in in_use]
        for at, (element, other) in enumerate(zip_longest(elements, given, fillvalue=NOT_GIVEN)):
            label = labels[at] if at < len(labels) else at
            yield from self.differences(element, other, place.element(label), storage)


def _rest(in_use: list[int], given: list[Any] | tuple[Any, ...]) -> set[int]:
    return set(range(len(given))).difference(in_use)


def _is_like(unused: Record, given: Any) -> bool:
    """Return whether the engine's element stands for this unused slot, and is not one more that is in use."""
    if not isinstance(given, Mapping):
        return False
    return not given or bool(unused.key and given.get(unused.key) == bare(unused[unused.key]))


def _is_unused(element: Any) -> bool:
    return isinstance(element, Record) and element.unused


def _plain(given: Any) -> Any:
    """Return an engine's value without the mark of unknown meaning, and NumPy's as Python's."""
    if isinstance(given, Mapping) and given.keys() == {"unknown"}:
        return given["unknown"]
    return given.tolist() if hasattr(given, "tolist") else bare(given)


def _as_stored(record: dict[str, Any], name: str) -> tuple[Any, Storage]:
    """Return an element's field. A walk gives a 32-bit float its shortest spelling, and this is its exact value."""
    value = bare(record.get(name, NOT_GIVEN))
    numbers = value if isinstance(value, list) else [value]
    if not isinstance(record, Record) or set(map(type, numbers)) != {float}:
        return value, Storage.TYPED
    with np.errstate(over="ignore"):
        singles = np.array(numbers, "<f4")
    is_double = any(numbers) and struct.pack(f"<{len(numbers)}d", *numbers) in record.data
    if is_double or singles.tobytes() not in record.data:
        return value, Storage.TYPED
    return singles.tolist() if isinstance(value, list) else singles.item(), Storage.SINGLE


def _is_equal(value: Any, given: Any, storage: Storage) -> bool:
    if value is NOT_GIVEN or given is NOT_GIVEN:
        return False
    if isinstance(value, Pointer):
        is_null = given is None or (type(given) in (int, str) and bool(_NULL.fullmatch(str(given))))
        if value == "0x0":
            return is_null
        if value.is_local:  # Of a pointer outside every module, only whether it is null counts.
            return type(given) in (int, str) and not is_null
    if isinstance(value, bytes) and isinstance(given, str):
        return value.hex() == given.lower()
    if isinstance(value, float) and given in ("nan", "inf", "-inf"):
        given = float(given)
    return equals(value, given, storage)
