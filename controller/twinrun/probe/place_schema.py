"""Places as a probe writes them, and what the other schemas share."""

from typing import Annotated, Any, Self

from pydantic import StringConstraints, model_validator

from twinrun.numbers import Integer
from twinrun.yamlfile import Model

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_:.-]{0,63}$")]


def listed(value: Any) -> Any:
    """One item may be written without its brackets."""
    return value if isinstance(value, list | tuple) else [value]


def one_of(model: Model, *keys: str) -> None:
    if sum(getattr(model, key) is not None for key in keys) != 1:
        raise ValueError(f"give exactly one of {', '.join(keys)}")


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
