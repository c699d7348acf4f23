"""A walk through containers as a probe writes it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from twinrun.numbers import Integer
from twinrun.probe.containers import Compiler, slots_before
from twinrun.yamlfile import MisplacedError, Model

MAX_SIZE = 1 << 20
MAX_MEMBERS = 2000

Word = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$")]
Offset = Annotated[Integer, Field(ge=0, le=MAX_SIZE)]
Size = Annotated[Integer, Field(gt=0, le=MAX_SIZE)]


class ContainerSpec(Model):
    container: Literal["vector", "list", "string", "object"] | None = None
    """An `object` is one element that lies right there."""
    size: Size | None = None
    """Bytes in an element. Without it a vector is recorded in one piece, which its layout divides."""
    window: Size | None = None
    """Bytes to record of each element. Its members are then followed whatever `words` and `deep` say."""
    used_at: Offset | None = None
    """A word in each element. Where it is zero the element is an unused slot, whose members are not followed."""
    members: dict[Word, "MemberSpec"] = Field(default_factory=dict)
    """The containers in each element. Where none is declared, they are recognised by their shape."""

    def _expanded(self) -> dict[str, "MemberSpec"]:
        found = {
            f"{name}{number + 1}": each.model_copy(update={"at": each.at + number * (each.step or 0)})
            for name, each in self.members.items()
            if each.at is not None
            for number in range(each.repeat or 0)
        }
        for name, each in self.members.items():
            if not each.repeat:
                written = {key: getattr(each, key) for key in each.model_fields_set}
                found[name] = found.get(name, each).model_copy(update=written)
        return found

    def _total(self) -> int:
        return sum((each.repeat or 1) * (1 + each._total()) for each in self.members.values())

    def _check(self) -> None:
        if self.container == "string" and (self.members or self.size or self.window):
            raise ValueError("a string has no `size`, `window` or `members`")
        if self.container == "vector" and not self.size and (self.members or self.window):
            raise ValueError("a vector with `members` or a `window` needs the `size` of its elements")
        if self.used_at is not None and self.used_at + 4 > (self.window or 0):
            raise MisplacedError("used_at", "`used_at` needs a `window` that holds its word")
        for name, each in self._expanded().items():
            if each.at is None or each.container is None:
                raise MisplacedError("members", f"{name} needs `at` and `container`")
            if self.size and each.at >= self.size:
                raise MisplacedError(
                    "members", f"{name} at {each.at:#x} lies outside the {self.size:#x} bytes"
                )
            each._check()

    def _shape(self, compiler: Compiler) -> dict[str, Any]:
        assert self.container
        return {
            "kind": self.container,
            "before": 0 if self.container == "object" else slots_before(compiler, self.container),
            "size": self.size,
            "window": self.window,
            "used_at": self.used_at,
            "members": [
                {"name": name, "at": each.at, **each._shape(compiler)}
                for name, each in self._expanded().items()
            ],
        }


class MemberSpec(ContainerSpec):
    at: Offset | None = None
    repeat: Annotated[Integer, Field(gt=0, le=MAX_MEMBERS)] | None = None
    """Makes NAME1, NAME2 and so on, `step` bytes apart. A member with one of those names amends it."""
    step: Size | None = None

    @model_validator(mode="after")
    def _repeats(self) -> Self:
        if (self.repeat is None) != (self.step is None) or (self.repeat and self.at is None):
            raise ValueError("`repeat` and `step` go together, with the first one's `at`")
        return self


class WalkSpec(ContainerSpec):
    start: str
    """An expression for the address of the container at which the walk begins."""
    container: Literal["vector", "list", "string", "object"] = "object"
    compiler: Compiler
    """The Visual C++ whose containers these are. 2005 is also 2008 with _SECURE_SCL=0; 2012 is also any later one."""
    words: Annotated[Integer, Field(ge=1, le=64)] = 12
    """The most 4-byte words to record of an element."""
    deep: bool = True
    """Whether to follow the containers inside elements."""
    limit: Annotated[Integer, Field(gt=0, le=1 << 16)] = 4096
    """The most elements of one container. The rest is cut."""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self._total() > MAX_MEMBERS:
            raise ValueError(f"a walk has at most {MAX_MEMBERS} members")
        self._check()
        return self

    def for_agent(self) -> dict[str, Any]:
        settings = self.model_dump(mode="json", include={"compiler", "words", "deep", "limit"})
        return settings | {"root": self._shape(self.compiler)}
