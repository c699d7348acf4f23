"""How a template sees an unknown value: what is computed from it is unknown too, and nothing is decided by it."""

from collections.abc import Iterator
from typing import Any, Self

MARK = "\ufdd0"
"""This stands for an unknown value inside text until the template is done. Unicode sets it aside for such uses."""


class UnknownValue:
    """A gap, a field whose meaning is unknown, or anything that was computed from one."""

    def __init__(self, source: dict[str, Any] | None = None) -> None:
        """`source` is the gap or the unknown field as the JSON export has it."""
        self._source = source or {}

    def __str__(self) -> str:
        return MARK

    __repr__ = __str__

    def __format__(self, _: str) -> str:
        return MARK

    def __bool__(self) -> bool:
        raise ValueError(
            "an unknown value is neither true nor false: test it with `is known`, or use `| raw`"
        )

    def __hash__(self) -> int:
        raise ValueError("an unknown value cannot be looked up: test it with `is known`, or use `| raw`")

    def __iter__(self) -> Iterator[Self]:
        """Yield one unknown value, so that this cannot pass for an empty list."""
        return iter([type(self)()])

    def _derived(self, *_: object, **__: object) -> Any:
        """Stand in for every operator, and for a call."""
        return UnknownValue()

    def __getitem__(self, _: object) -> Self:
        return type(self)()

    def __eq__(self, other: object) -> Any:
        return UnknownValue()

    def __ne__(self, other: object) -> Any:
        return UnknownValue()

    __call__ = __lt__ = __le__ = __gt__ = __ge__ = __neg__ = __pos__ = _derived
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = _derived
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = __rpow__ = _derived


class Absent(UnknownValue):
    """A null. It prints as unknown, but it is known not to be there: so it is false, and equals no value."""

    def __bool__(self) -> bool:
        return False

    def __hash__(self) -> int:
        return 0

    def __eq__(self, other: object) -> Any:
        if is_unknown(other) and not isinstance(other, Absent):
            return UnknownValue()
        return other is None or isinstance(other, Absent)

    def __ne__(self, other: object) -> Any:
        equal = self == other
        return equal if isinstance(equal, UnknownValue) else not equal


def is_unknown(value: object) -> bool:
    """Return whether a value is unknown, or is text with an unknown value in it."""
    return isinstance(value, UnknownValue) or (isinstance(value, str) and MARK in value)


def marked(value: Any) -> Any:
    """Return a part of the JSON export with its nulls, gaps and unknown fields replaced."""
    if value is None:
        return Absent()
    if isinstance(value, dict):
        if "gap" in value or "unknown" in value:
            return UnknownValue(value)
        return {key: marked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [marked(item) for item in value]
    return value


def raw(value: Any) -> Any:
    """Return what was recorded of a field whose meaning is unknown."""
    if isinstance(value, UnknownValue) and "unknown" in value._source:
        return marked(value._source["unknown"])
    if isinstance(value, list):
        return [raw(item) for item in value]
    return value
