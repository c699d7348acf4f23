"""The keys of a probe that give recorded bytes their meaning. They matter only when a capture is read."""

import re
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from twinrun.errors import suggest
from twinrun.numbers import Integer
from twinrun.probe.hooks.expressions import SIZES
from twinrun.probe.structures.walks import Offset, Size, Word
from twinrun.yamlfile import MisplacedError, Model

KINDS = ("vector", "list", "string")
RESERVED = ("wire", "unnamed", "gap", "unknown")
MAX_PARTS = 10_000
MAX_NESTING = 16
_WIRE = re.compile(r"(\w+)(?:\[([0-9]{1,4})\])?")


class SlotSpec(Model):
    """A field of a layout. Plain text is short for `type`."""

    type: Word
    """A number's type, `bool`, `ptr`, `string`, `vector`, `list`, or another layout."""
    of: Word | None = None
    """The type of a vector's or a list's elements."""
    at: Offset | None = None
    """By default it follows the field before it, aligned as in C."""
    count: Annotated[Integer, Field(gt=0, le=4096)] | None = None
    """Makes it an array."""
    when: Word | None = None
    """A bool before it. While that is false, these bytes mean nothing."""
    unknown: bool = False
    """Whether its meaning is unknown. Every output then says so."""
    noise: bool = False
    """Whether it differs from process to process, so that a mask may cover it."""

    @classmethod
    def shorthand(cls, data: Any) -> Any:
        return {"type": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.of and self.type not in ("vector", "list"):
            raise MisplacedError("of", "only a vector or a list has `of`")
        if self.noise and self.type not in SIZES:
            raise MisplacedError("noise", "only a number or a pointer can be `noise`")
        return self


class WireItem(NamedTuple):
    """One item of a layout's `wire`: a whole field, or one element of an array."""

    name: str
    element: int | None


class LayoutSpec(Model):
    """The fields of one of the program's structures."""

    fields: dict[Word, SlotSpec] = Field(default_factory=dict)
    members: dict[Word, Word] = Field(default_factory=dict)
    """The type of the elements of the members that the walk declares."""
    size: Size | None = None
    """By default it ends with its last field."""
    partial: bool = False
    """Whether it has more fields than these, so that its size is not known from them."""
    wire: Literal["unknown"] | tuple[str, ...] | None = None
    """Its fields in the order in which they are sent, such as `[b, a[1], a[0]]`."""
    key: Word | None = None
    """The field that names an element in a path."""
    unused: tuple[Word, ...] = ()
    """An element in which all these fields are zero is an unused slot, and the rest of it is garbage."""

    def wire_order(self) -> list[WireItem]:
        """Return the items that `wire` lists, in order."""
        items = []
        for text in self.wire or ():
            found = _WIRE.fullmatch(text)
            if not found:
                raise MisplacedError("wire", "write each as NAME or 'NAME[INDEX]'")
            items.append(WireItem(found[1], int(found[2]) if found[2] else None))
        return items

    @model_validator(mode="after")
    def _own_fields(self) -> Self:
        """Check that every key which names a field names a suitable one."""
        for name in (*self.fields, *self.members):
            if name in RESERVED:
                raise MisplacedError("fields", f"the name {name!r} is reserved: choose another")
        wire = self.wire_order() if isinstance(self.wire, tuple) else []
        if self.key:
            self._require_field("key", self.key)
        for name in self.unused:
            self._require_field("unused", name)
        for name, _ in wire:
            self._require_field("wire", name)
        for name, index in wire:
            if index is not None and index >= (self.fields[name].count or 0):
                raise MisplacedError("wire", f"{name} has no element {index}")
        bools_so_far = set()
        for name, slot in self.fields.items():
            if slot.when and slot.when not in bools_so_far:
                raise MisplacedError(
                    "fields", f"the `when` of {name} must name a bool that is listed before it"
                )
            if slot.type == "bool":
                bools_so_far.add(name)
        return self

    def _require_field(self, key: str, name: str) -> None:
        if name not in self.fields:
            raise MisplacedError(key, f"there is no field {name!r}. {suggest(name, list(self.fields))}")


class LayoutKeys(Model):
    layouts: dict[Word, LayoutSpec] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _known_types(self) -> Self:
        elements = [*SIZES, "string", *self.layouts]
        for name, layout in self.layouts.items():
            if name in SIZES or name in KINDS:
                raise MisplacedError("layouts", f"{name} is a built-in type: give the layout another name")
            used = [
                (key, slot.of if slot.type in KINDS else slot.type) for key, slot in layout.fields.items()
            ]
            for key, kind in [*used, *layout.members.items()]:
                if kind and kind not in elements:
                    raise MisplacedError(
                        "layouts", f"{name}.{key}: unknown type {kind!r}. {suggest(kind, elements)}"
                    )
        parts: dict[str, int] = {}
        for name in self.layouts:
            self._count_parts(name, (), parts)
        return self

    def _count_parts(self, name: str, above: tuple[str, ...], parts: dict[str, int]) -> int:
        """Return how many parts a type has with all that it holds, and refuse one that has too many or holds itself.

        `above` has the layouts that lead to it, and `parts` remembers those that are counted already.
        """
        if name in above or len(above) > MAX_NESTING:
            raise MisplacedError("layouts", f"{name} holds itself, or nests over {MAX_NESTING} deep")
        if name in self.layouts and name not in parts:
            slots = self.layouts[name].fields.values()
            parts[name] = 1 + sum(
                (slot.count or 1) * self._count_parts(slot.type, (*above, name), parts) for slot in slots
            )
            if parts[name] > MAX_PARTS:
                raise MisplacedError("layouts", f"{name} has over {MAX_PARTS:,} parts")
        return parts.get(name, 1)
