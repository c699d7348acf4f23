"""The keys that name a place in the program."""

from typing import Any, Self

from pydantic import model_validator

from twinrun.numbers import Integer
from twinrun.probe.keys import Name, listed, one_of
from twinrun.yamlfile import Model

__all__ = ["Name", "PlaceSpec", "listed"]


class PlaceSpec(Model):
    """A place in the program. Plain text is short for `name`."""

    name: str | None = None
    """A symbol, a C++ name, a wildcard, `module!name`, `module+0xRVA`, an address or a target's name; then `+0xN`."""
    callee: "PlaceSpec | None" = None
    """The function that the call at this place calls."""
    pattern: str | None = None
    """Bytes that occur once in the module's code, such as `55 8b ec ?? 56`."""
    module: str | None = None
    offset: Integer = 0

    @classmethod
    def shorthand(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        one_of(self, "name", "callee", "pattern")
        return self
