"""The keys that name a place in the program, and those of the target, which gives places names of their own."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from twinrun import numbers
from twinrun.numbers import Integer
from twinrun.probe.keys import NonEmptyText, Paths, PathText, one_of
from twinrun.yamlfile import MisplacedError, Model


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


def _sha256(text: str) -> str:
    if len(text) != 64 or set(text.lower()).difference("0123456789abcdef"):
        raise ValueError("a SHA-256 has 64 hexadecimal digits")
    return text.lower()


def _address(text: object) -> int:
    found = 0 if text == "0" else numbers.address(str(text))
    if found is None:
        raise ValueError(f"{text!r} is not an address, such as 0x00400000")
    return found


class TargetSpec(Model):
    """What is known of one binary."""

    binary: PathText | None = None
    """Its path on the guest, if it is not the command's program."""
    sha256: Annotated[str, AfterValidator(_sha256)] | None = None
    module: NonEmptyText | None = None
    """The module that addresses lie in, if it is not the program itself."""
    base: Annotated[int, BeforeValidator(_address)] | None = None
    """Where the disassembler put that module, if not where it is linked."""
    addresses: dict[str, PlaceSpec] = Field(default_factory=dict)
    address_files: Paths = ()

    @classmethod
    def shorthand(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(data.get("addresses"), str | list):
            raise MisplacedError(
                "addresses", "`addresses` takes names and places; files go under `address_files`"
            )
        return data
