"""Works out where the fields of a layout lie, as a C compiler would."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from twinrun.probe.hooks.expressions import SIZES
from twinrun.probe.structures.containers import Compiler, ContainerKind, whole_size
from twinrun.probe.structures.layouts import LayoutSpec, SlotSpec

CONTAINERS: dict[str, ContainerKind] = {"vector": "vector", "list": "list", "string": "string"}
"""The types that are containers. Looking one up also tells the type checker that it is one."""


class _Footprint(NamedTuple):
    size: int
    alignment: int


@dataclass(frozen=True)
class PlacedField:
    """A field of a layout, with its offset."""

    name: str
    slot: SlotSpec
    at: int
    stride: int
    """The size of the field, or of one element if it is an array."""

    @cached_property
    def stop(self) -> int:
        return self.at + self.stride * (self.slot.count or 1)


@dataclass(frozen=True)
class Layout:
    """A layout whose fields have their offsets."""

    spec: LayoutSpec
    fields: tuple[PlacedField, ...]
    extent: int
    """Where its last field ends, padding included."""
    alignment: int
    dense: bool
    """Whether its fields follow each other, so that what lies between them is padding."""

    @cached_property
    def size(self) -> int | None:
        """The size of an element, or None if the layout neither states it nor lists all its fields."""
        if self.spec.size:
            return self.spec.size
        return self.extent if self.dense and not self.spec.partial else None


class PlacedLayouts:
    """A probe's layouts by name, placed as one compiler does for one size of pointer."""

    def __init__(self, specs: dict[str, LayoutSpec], compiler: Compiler, pointer: int) -> None:
        self.specs, self.compiler, self.pointer = specs, compiler, pointer
        self._placed: dict[str | None, Layout] = {}

    def __getitem__(self, name: str | None) -> Layout:
        """Return the layout of this name.

        A built-in type counts as a layout with the one field `value`, and None as one without fields.
        """
        if name not in self._placed:
            self._placed[name] = self._place(self._spec(name))
        return self._placed[name]

    def _spec(self, name: str | None) -> LayoutSpec:
        if not name:
            return LayoutSpec()
        if name in self.specs:
            return self.specs[name]
        return LayoutSpec(fields={"value": SlotSpec(type=name)})

    def _place(self, spec: LayoutSpec) -> Layout:
        fields: list[PlacedField] = []
        widest, previous_stop = 1, 0
        for name, slot in spec.fields.items():
            size, alignment = self._footprint(slot.type)
            at = _aligned(previous_stop, alignment) if slot.at is None else slot.at
            fields.append(PlacedField(name, slot, at, size))
            widest, previous_stop = max(widest, alignment), fields[-1].stop
        extent = _aligned(max((field.stop for field in fields), default=0), widest)
        dense = extent > 0 and all(slot.at is None for slot in spec.fields.values())
        return Layout(spec, tuple(fields), extent, widest, dense)

    def _footprint(self, type_name: str) -> _Footprint:
        if type_name in SIZES:
            size = SIZES[type_name] or self.pointer
            return _Footprint(size, size)
        if type_name in CONTAINERS:
            return _Footprint(whole_size(self.compiler, CONTAINERS[type_name], self.pointer), self.pointer)
        layout = self[type_name]
        return _Footprint(layout.size or layout.extent, layout.alignment)


def _aligned(offset: int, alignment: int) -> int:
    """Round an offset up to a multiple of the alignment."""
    return (offset + alignment - 1) // alignment * alignment
