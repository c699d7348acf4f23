"""The layouts that a capture is read with, and where their fields lie."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from twinrun.captures.capture import Capture, damaged
from twinrun.errors import UsageError
from twinrun.probe.containers import Compiler, Kind, whole_size
from twinrun.probe.expressions import SIZES
from twinrun.probe.layout_schema import LayoutKeys, LayoutSpec, SlotSpec
from twinrun.yamlfile import Document

CONTAINERS: dict[str, Kind] = {"vector": "vector", "list": "list", "string": "string"}


def _ours(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if key in LayoutKeys.model_fields}


def declared(capture: Capture) -> LayoutKeys:
    try:
        return LayoutKeys.model_validate(_ours(capture.request.probe.declares))
    except ValidationError:
        raise damaged(capture.folder, "its layouts are malformed") from None


def with_layouts(capture: Capture, file: Path | str) -> Capture:
    """The capture as it reads with a file's layouts in place of its own of the same names. Nothing is written."""
    from twinrun.probe.load import read_document

    document, own = read_document(Path(file)), capture.request.probe.declares
    if not (written := {key: value for key, value in _ours(document.data).items() if value}):
        raise UsageError(
            f"{file} has no `layouts`.", "Name a probe, or the file of layouts that it includes."
        )
    if isinstance(written.get("layouts"), dict):
        written["layouts"] = own.get("layouts", {}) | written["layouts"]
    keys = Document(written, document.lines).validate(LayoutKeys)
    return capture.declaring(own | keys.model_dump(mode="json", exclude_defaults=True))


@dataclass(frozen=True)
class Placed:
    name: str
    slot: SlotSpec
    at: int
    stride: int

    @cached_property
    def stop(self) -> int:
        return self.at + self.stride * (self.slot.count or 1)


@dataclass(frozen=True)
class Layout:
    spec: LayoutSpec
    fields: tuple[Placed, ...]
    extent: int
    """Where its last field ends, padding included."""
    alignment: int
    dense: bool
    """Whether its fields follow each other, so that what lies between them is padding."""

    @cached_property
    def size(self) -> int | None:
        return self.spec.size or (self.extent if self.dense and not self.spec.partial else None)


class Layouts:
    """Places fields as one compiler does for one size of pointer."""

    def __init__(self, specs: dict[str, LayoutSpec], compiler: Compiler, pointer: int) -> None:
        self.specs, self.compiler, self.pointer = specs, compiler, pointer
        self._placed: dict[str | None, Layout] = {}

    def measure(self, kind: str) -> tuple[int, int]:
        """A type's size and alignment."""
        if kind in SIZES:
            return (SIZES[kind] or self.pointer,) * 2
        if kind in CONTAINERS:
            return whole_size(self.compiler, CONTAINERS[kind], self.pointer), self.pointer
        return self[kind].size or self[kind].extent, self[kind].alignment

    def __getitem__(self, name: str | None) -> Layout:
        """A built-in type counts as a layout with the one field `value`, and None as one without fields."""
        if name not in self._placed:
            own = self.specs.get(name or "")
            self._placed[name] = self._place(
                own or LayoutSpec(fields={"value": SlotSpec(type=name)} if name else {})
            )
        return self._placed[name]

    def _place(self, spec: LayoutSpec) -> Layout:
        fields: list[Placed] = []
        widest = 1
        for name, slot in spec.fields.items():
            size, alignment = self.measure(slot.type)
            following = _aligned(fields[-1].stop if fields else 0, alignment)
            fields.append(Placed(name, slot, following if slot.at is None else slot.at, size))
            widest = max(widest, alignment)
        extent = _aligned(max((each.stop for each in fields), default=0), widest)
        dense = extent > 0 and all(slot.at is None for slot in spec.fields.values())
        return Layout(spec, tuple(fields), extent, widest, dense)


def _aligned(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment
