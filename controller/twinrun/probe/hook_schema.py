"""Hooks as a probe writes them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from twinrun.numbers import Integer
from twinrun.probe.pin_schema import PinSpec
from twinrun.probe.place_schema import Name, PlaceSpec, listed, one_of
from twinrun.probe.walk_schema import WalkSpec
from twinrun.yamlfile import Model

MAX_BYTES = 16 << 20


class FieldSpec(Model):
    """Something to record. Plain text is short for `value`."""

    value: str | None = None
    """An expression, such as `arg1`, `ret as i64` or `u32(this+4)`."""
    bytes: str | None = None
    """The address of `size` bytes."""
    string: str | None = None
    """The address of text that ends with a zero."""
    walk: WalkSpec | None = None
    """Containers, followed and recorded as bytes."""
    size: str | None = None
    """A number, or an expression such as `arg1`."""
    limit: Annotated[Integer, Field(gt=0, le=MAX_BYTES)] | None = None
    """The most bytes to keep."""
    type: str | None = None
    """The type of a value or of the elements of `bytes`, or the encoding of a string."""
    when: Literal["entry", "exit"] | None = None
    """By default `exit` if it uses `ret`, and otherwise `entry`."""

    @classmethod
    def shorthand(cls, data: Any) -> Any:
        if isinstance(data, list):
            raise ValueError("to read memory, write TYPE(address), such as u32(this+4)")
        return {"value": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        one_of(self, "value", "bytes", "string", "walk")
        if (self.bytes is None) != (self.size is None):
            raise ValueError("`bytes` and `size` go together")
        return self


class HookSpec(Model):
    at: PlaceSpec
    convention: Literal["cdecl", "stdcall", "thiscall", "fastcall"] | None = None
    """By default `thiscall` if a field uses `this`, and otherwise `cdecl`. Either is the native one on 64 bits."""
    fields: dict[Name, FieldSpec] = Field(default_factory=dict)
    pin: Annotated[tuple[PinSpec, ...], BeforeValidator(listed)] = ()
    """One pin, or several on the same field: the first whose caller matches applies."""
    optional: bool = False
    """Whether it is fine for the place not to exist."""
