"""Spells walked values on one line each."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from twinrun.captures.values import Gap, Pointer, Unknown
from twinrun.wording import in_hexadecimal, short

FieldPath = tuple[str, ...]
"""The names that lead to a field. It has no positions, so the elements of a list share their fields' paths."""


class WalkSpeller:
    """Spells walked values that are shown together, so that each field keeps to one base."""

    def __init__(self, values: Iterable[tuple[FieldPath, Any]]) -> None:
        """Take every value that will be spelled, each with a path that values of the same kind share."""
        numbers: dict[FieldPath, list[int]] = defaultdict(list)
        for path, value in values:
            for field, number in _numbers(path, value):
                numbers[field].append(number)
        self._hexadecimal = {field: in_hexadecimal(seen) for field, seen in numbers.items()}

    def spell(self, path: FieldPath, value: Any) -> str:
        """Return a walked value as text. What has an unknown meaning stands after a question mark."""
        match value:
            case Unknown():
                return f"?{self.spell(path, value.value)}"
            case Gap():
                return str(value) if value.part is None else f"{self.spell(path, value.part)} {value}"
            case dict():
                return f"{{{self.spell_fields(path, value)}}}"
            case list():
                return f"[{', '.join(self.spell(path, item) for item in value)}]"
            case bytes():
                return f"?<{value.hex(' ', -4)}>"
            case str() | None if not isinstance(value, Pointer):
                return json.dumps(value, ensure_ascii=False)
        return short(value, hexadecimal=self._hexadecimal.get(path))

    def spell_fields(self, path: FieldPath, record: dict[str, Any]) -> str:
        """Return `name=value` for each field of an element, and then for each stretch of bytes that has no name."""
        named = {name: value for name, value in record.items() if name != "unnamed"}
        fields = named | record.get("unnamed", {})
        return " ".join(f"{name}={self.spell((*path, name), value)}" for name, value in fields.items())


def _numbers(path: FieldPath, value: Any) -> Iterator[tuple[FieldPath, int]]:
    """Yield each whole number in a walked value, with the path of its field."""
    match value:
        case Unknown():
            yield from _numbers(path, value.value)
        case Gap():
            yield from _numbers(path, value.part)
        case dict():
            for name, part in value.items():
                yield from _numbers((*path, name), part)
        case list():
            for item in value:
                yield from _numbers(path, item)
        case int():
            yield path, value
