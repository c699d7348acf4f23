"""The keys of a walk, which follows a program's containers from one address and records their elements."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from twinrun.numbers import Integer
from twinrun.probe.keys import name_rule
from twinrun.probe.structures.containers import Compiler, slots_before
from twinrun.yamlfile import MisplacedError, Model

MAX_SIZE = 1 << 20
MAX_MEMBERS = 2000

Word = Annotated[str, name_rule(64)]
Offset = Annotated[Integer, Field(ge=0, le=MAX_SIZE)]
Size = Annotated[Integer, Field(gt=0, le=MAX_SIZE)]


class ContainerSpec(Model):
    """What a walk and each of its members say of one container."""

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
        """Return the members, with each repeated one written out as NAME1, NAME2 and so on."""
        found = {}
        for name, member in self.members.items():
            if member.repeat and member.step and member.at is not None:
                for number in range(member.repeat):
                    at = member.at + number * member.step
                    found[f"{name}{number + 1}"] = member.model_copy(update={"at": at})
        for name, member in self.members.items():
            if not member.repeat:  # If it has the name of one of the repeats, it amends that one.
                written = {key: getattr(member, key) for key in member.model_fields_set}
                found[name] = found.get(name, member).model_copy(update=written)
        return found

    def _count_members(self) -> int:
        """Return how many members there are at all depths, without writing the repeats out."""
        return sum((member.repeat or 1) * (1 + member._count_members()) for member in self.members.values())

    def _check(self) -> None:
        """Refuse keys that do not fit together, here and in every member."""
        if self.container == "string" and (self.members or self.size or self.window):
            raise ValueError("a string has no `size`, `window` or `members`")
        if self.container == "vector" and not self.size and (self.members or self.window):
            raise ValueError("a vector with `members` or a `window` needs the `size` of its elements")
        if self.used_at is not None and self.used_at + 4 > (self.window or 0):
            raise MisplacedError("used_at", "`used_at` needs a `window` that holds its word")
        for name, member in self._expanded().items():
            if member.at is None or member.container is None:
                raise MisplacedError("members", f"{name} needs `at` and `container`")
            if self.size and member.at >= self.size:
                raise MisplacedError(
                    "members", f"{name} at {member.at:#x} lies outside the {self.size:#x} bytes"
                )
            member._check()

    def _shape(self, compiler: Compiler) -> dict[str, Any]:
        """Return this container and its members as the agent takes them."""
        assert self.container
        return {
            "kind": self.container,
            "before": 0 if self.container == "object" else slots_before(compiler, self.container),
            "size": self.size,
            "window": self.window,
            "used_at": self.used_at,
            "members": [
                {"name": name, "at": member.at, **member._shape(compiler)}
                for name, member in self._expanded().items()
            ],
        }


class MemberSpec(ContainerSpec):
    """A container that lies inside each element of another."""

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
    """Where a walk begins, and how far it goes."""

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
        if self._count_members() > MAX_MEMBERS:
            raise ValueError(f"a walk has at most {MAX_MEMBERS} members")
        self._check()
        return self

    def for_agent(self) -> dict[str, Any]:
        """Return the walk as the agent takes it."""
        settings = self.model_dump(mode="json", include={"compiler", "words", "deep", "limit"})
        return settings | {"root": self._shape(self.compiler)}
