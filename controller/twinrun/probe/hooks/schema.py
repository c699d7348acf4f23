"""The keys of a hook: its place, its fields, and which calls it records."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from twinrun.numbers import Integer, integer
from twinrun.probe.keys import DeclaredName, listed, one_of
from twinrun.probe.pins.schema import PinSpec
from twinrun.probe.places.schema import PlaceSpec
from twinrun.probe.structures.walks import WalkSpec
from twinrun.yamlfile import Model

MAX_BYTES = 16 << 20
MAX_CALLERS = 8


class FieldSpec(Model):
    """Something to record. Plain text is short for `value`."""

    value: str | None = None
    """An expression, such as `arg1`, `ret as i64` or `u32(this+4)`."""
    bytes: str | None = None
    """The address of `size` bytes."""
    string: str | None = None
    """The address of text that ends with a zero."""
    hash: str | None = None
    """The address of `size` bytes, of which only the hash is kept."""
    walk: WalkSpec | None = None
    """Containers, followed and recorded as bytes."""
    size: str | None = None
    """A number, or an expression such as `arg1`."""
    limit: Annotated[Integer, Field(gt=0, le=MAX_BYTES)] | None = None
    """The most bytes to keep."""
    type: str | None = None
    """The type of a value or of the elements of `bytes`, the encoding of a string, or the algorithm of a hash."""
    when: Literal["entry", "exit"] | None = None
    """By default `exit` if it uses `ret`, and otherwise `entry`."""

    @classmethod
    def shorthand(cls, data: Any) -> Any:
        if isinstance(data, list):
            raise ValueError("to read memory, write TYPE(address), such as u32(this+4)")
        return {"value": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        one_of(self, "value", "bytes", "string", "walk", "hash")
        if self.hash is None and (self.bytes is None) != (self.size is None):
            raise ValueError("`bytes` and `size` go together")
        if self.hash is not None and (self.size is None or self.limit is not None):
            raise ValueError("a `hash` covers a whole buffer, so it takes a `size` and no `limit`")
        return self


Convention = Literal["cdecl", "stdcall", "thiscall", "fastcall"]


class CallSpec(Model):
    """A function of the program to call. It is an intervention, so only the pin arm does it."""

    function: PlaceSpec
    this: str | None = None
    args: Annotated[tuple[str, ...], BeforeValidator(listed), Field(max_length=8)] = ()
    """Expressions. If the last is a number, it is the pin's value, which --seeds and a sweep can replace."""
    convention: Convention | None = None
    when: Literal["entry", "exit"] = "exit"

    @property
    def pinned_argument(self) -> str | None:
        """The last argument if it is a number, which a pin's values can then replace."""
        return self.args[-1] if self.args and re.fullmatch(r"\d\w*", self.args[-1]) else None


class WatchpointSpec(Model):
    """Makes `at` a place in memory, and records each instruction that writes to it."""

    size: Annotated[Literal[1, 2, 4, 8], BeforeValidator(integer)] = 4
    start: str | None = Field(None, alias="from")
    """The hook that arms it. By default it is armed from the start."""
    until: str | None = None
    """The hook that drops it."""


class HookSpec(Model):
    """A place in the program, and the fields to record there. Plain text is short for `at`."""

    at: PlaceSpec | None = None
    from_script: dict[DeclaredName, str] | None = None
    """In place of `at`: the probe's script records the events. This has the type of each of their fields."""
    callers: Annotated[Integer, Field(ge=1, le=MAX_CALLERS)] = 1
    """How many callers to record. Those beyond the first are the fields `caller2` to `caller8`."""
    convention: Convention | None = None
    """By default `thiscall` if a field uses `this`, and otherwise `cdecl`. Either is the native one on 64 bits."""
    fields: dict[DeclaredName, FieldSpec] = Field(default_factory=dict)
    pin: Annotated[tuple[PinSpec, ...], BeforeValidator(listed)] = ()
    """One pin, or several on the same field: the first whose caller matches applies."""
    optional: bool = False
    """Whether it is fine for the place not to exist."""
    within: str | None = None
    """Only the calls that a thread makes while it is inside this other hook."""
    only: dict[str, str] = Field(default_factory=dict)
    """Only the calls in which each field or expression has this value, such as `this: g_GlobalRNG`."""
    call: CallSpec | None = None
    watchpoint: WatchpointSpec | None = None

    @classmethod
    def shorthand(cls, data: Any) -> Any:
        if isinstance(data, str):
            return {"at": data}
        if not isinstance(data, dict):
            return data
        if "from_script" in data:
            if others := data.keys() - {"from_script"}:
                raise ValueError(f"a hook with `from_script` takes no {min(others)}")
            return {"from_script": data["from_script"] or {}}
        if "watchpoint" in data:
            if others := data.keys() - {"at", "watchpoint", "optional"}:
                raise ValueError(f"a watchpoint takes no {min(others)}")
            return data | {"watchpoint": data["watchpoint"] or {}}
        if data.get("call") is not None:
            return _with_call_as_pin(data)
        return data

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if self.at is None and self.from_script is None:
            raise ValueError("`at` is required")
        return self


def _with_call_as_pin(hook: dict[str, Any]) -> dict[str, Any]:
    """Give a hook that has a `call` a field of that name and a pin on it.

    The call is then applied, recorded and accounted for like any other pin.
    """
    if "pin" in hook:
        raise ValueError("a hook has a `call` or a `pin`: add another hook at the same place")
    try:
        call = CallSpec.model_validate(hook["call"])
    except ValueError:
        return hook  # Its own validation will name the key.
    fields = {**(hook.get("fields") or {}), "call": {"value": "given", "when": call.when}}
    return hook | {"fields": fields, "pin": {"field": "call", "value": call.pinned_argument or "1"}}
