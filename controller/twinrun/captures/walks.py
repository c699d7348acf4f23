"""Turns the bytes of a walk into named fields. agent/walk_types.d.ts has the shape of what was recorded."""

import json
import math
import re
import struct
from collections import defaultdict
from functools import lru_cache
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from twinrun.captures.address_space import AddressSpace
from twinrun.captures.capture import Capture, damaged
from twinrun.captures.layouts import CONTAINERS, Layout, Layouts, Placed, declared
from twinrun.captures.values import (
    BEYOND,
    CODES,
    NOT_FOLLOWED,
    Gap,
    Garbled,
    Pointer,
    Record,
    Role,
    Unknown,
    bare,
)
from twinrun.probe.containers import STRING_BUFFER, Kind, core_size, slots_before, whole_size
from twinrun.probe.expressions import SIZES
from twinrun.probe.layout_schema import RESERVED
from twinrun.runner.job import Field

_UNNAMED = re.compile(b"%c+" % Role.UNNAMED)
_LOWEST_ADDRESS, _MAX_VECTOR = 0x10000, 1 << 24
"""As in agent/walk.js."""
Node = dict[str, Any]
Members = dict[tuple[str, int], Node]
"""The containers in an element that no field has taken yet, by their kind and the offset of their core."""


class _RecordedElement(msgspec.Struct):
    bytes: Annotated[str, msgspec.Meta(pattern=r"^([0-9a-f]{2})*$")]
    members: "list[_RecordedWalk]"


class _RecordedWalk(msgspec.Struct):
    kind: Literal["vector", "list", "string", "object"]
    at: Annotated[int, msgspec.Meta(ge=0)]
    size: Annotated[int, msgspec.Meta(ge=0)] | None
    elements: list[_RecordedElement]
    name: str = ""
    gap: str = ""


def _is_walk(raw: bytes) -> bool:
    """Return whether these bytes have the shape that the agent writes. Failing to read such bytes is a bug."""
    try:
        msgspec.json.decode(raw, type=_RecordedWalk)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False
    return True


class WalkReader:
    """Reads the walks of one field. Each is `{words, deep, value}`."""

    def __init__(self, capture: Capture, field: Field, notes: AddressSpace) -> None:
        self._capture, self._notes, self._settings = capture, notes, field["walk"]
        self._layouts = Layouts(declared(capture).layouts, self._settings["compiler"], notes.pointer_size)
        known = field["type"] in self._layouts.specs or field["type"] in (*CODES, "ptr", "string")
        # A layout that is not there yet can be given later, with --layouts.
        self._type = field["type"] if known else None

    def __call__(self, raw: bytes) -> dict[str, Any]:
        try:
            value = self._container(json.loads(raw), self._type)
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            # Checking the shape of every walk would slow all reading, so it waits for a failure.
            if _is_walk(raw) and not isinstance(error, RecursionError):
                raise
            raise damaged(self._capture.folder, "a walk cannot be read") from None
        return {"words": self._settings["words"], "deep": self._settings["deep"], "value": value}

    def _container(self, node: Node, of: str | None) -> Any:
        pieces = [(bytes.fromhex(each["bytes"]), each["members"]) for each in node["elements"]]
        gap = node.get("gap")
        value: Any = None
        if node["kind"] == "string":
            value = _text(pieces[0][0]) if pieces else None
        elif node["kind"] == "vector" and not node["size"] and pieces:
            value = self._divide(*pieces[0], of, whole=not gap)
        elif node["kind"] == "object":
            value = self._element(*pieces[0], of, node["size"]) if pieces else None
        elif pieces or not gap:
            value = [self._element(data, members, of, node["size"]) for data, members in pieces]
        return Gap(gap, value) if gap else value

    def _divide(self, data: bytes, members: list[Node], of: str | None, *, whole: bool) -> Any:
        """A vector that was recorded in one piece. It stays one while the size of its elements is not known."""
        size = self._layouts[of].size
        if not size:
            return self._element(data, members, None, len(data))
        if whole and len(data) % size:
            return Gap(f"not a whole number of {of}", self._element(data, members, None, len(data)))
        own = defaultdict(list)
        for node in members:
            own[node["at"] // size].append(node | {"at": node["at"] % size})
        return [
            self._element(data[at : at + size], own[at // size], of, size) for at in range(0, len(data), size)
        ]

    def _element(self, data: bytes, nodes: list[Node], of: str | None, size: int | None) -> Any:
        layout = self._layouts[of]
        if of in SIZES and len(data) == layout.extent:
            return self._scalar(of, data)
        members = {(node["kind"], node["at"]): node for node in nodes}
        searched = self._settings["deep"] and not any("name" in node for node in nodes)
        record = self._record(data, 0, members, of, searched)
        if layout.size and not size:
            record.claim(layout.size, len(data), Role.SPARE)
        for node in members.values():
            self._member(record, node, layout)
        extent = size or layout.size or (math.inf if len(data) == 4 * self._settings["words"] else 0)
        if len(data) < extent and not any("name" in node for node in nodes):
            record[f"+{len(data):#04x}..."] = Gap(BEYOND)
        return _finish(record, layout)

    def _record(self, data: bytes, base: int, members: Members, name: str | None, searched: bool) -> Record:
        layout, record = self._layouts[name], Record(data)
        record.layout, record.key = name or "", layout.spec.key
        if layout.dense:
            record.claim(0, layout.fields[-1].stop if layout.spec.partial else layout.extent, Role.SPARE)
        for field in layout.fields:
            slot = field.slot
            if slot.when and bare(record[slot.when]) is False:
                record[field.name] = None
                record.claim(field.at, field.stop, Role.SPARE)
                continue
            if slot.count:
                offsets = (
                    range(field.at, field.stop, field.stride) if field.stride else [field.at] * slot.count
                )
                value = [self._field(record, base, at, field, members, searched) for at in offsets]
            else:
                value = self._field(record, base, field.at, field, members, searched)
            record[field.name] = Unknown(value) if slot.unknown else value
            if slot.noise:
                record.noise[field.name] = range(field.at, field.stop)
        record.unused = bool(layout.spec.unused) and all(
            bare(record[each]) == 0 for each in layout.spec.unused
        )
        return record

    def _field(
        self, record: Record, base: int, at: int, field: Placed, members: Members, searched: bool
    ) -> Any:
        kind, data = field.slot.type, record.data[at : at + field.stride]
        if kind in CONTAINERS:
            core = self._claim(record, CONTAINERS[kind], at)
            if node := members.pop((kind, base + core.start), None):
                return self._container(node, field.slot.of)
            if core.stop > len(record.data):
                return Gap(BEYOND)
            return self._within_core(CONTAINERS[kind], record.data[core.start : core.stop], searched=searched)
        if kind in self._layouts.specs:
            record.claim(at, at + field.stride, Role.FIELD)
            return self._nested(data, base + at, members, kind, searched)
        if len(data) < field.stride:
            return Gap(BEYOND)
        record.claim(at, at + field.stride, Role.NOISE if field.slot.noise else Role.FIELD)
        return self._scalar(kind, data)

    def _scalar(self, kind: str, data: bytes) -> Any:
        return Pointer(self._notes.name(_number(data))) if kind == "ptr" else _value(kind, data)

    def _nested(self, data: bytes, base: int, members: Members, name: str, searched: bool) -> Record:
        record, layout = self._record(data, base, members, name, searched), self._layouts[name]
        for key in [key for key in members if base <= key[1] < base + len(data)]:
            self._member(record, members.pop(key) | {"at": key[1] - base}, layout)
        return _finish(record, layout)

    def _claim(self, record: Record, kind: Kind, at: int) -> range:
        """Marks a container's own bytes, and gives those of its core. Its contents are compared in their place."""
        compiler, pointer = self._layouts.compiler, self._layouts.pointer
        start = at + pointer * slots_before(compiler, kind)
        core = range(start, start + core_size(kind, pointer))
        record.claim(at, at + whole_size(compiler, kind, pointer), Role.SPARE)
        record.claim(core.start, core.stop, Role.FIELD)
        return core

    def _within_core(self, kind: Kind, core: bytes, *, searched: bool) -> Any:
        """Return what a container that was not followed holds, as far as its own bytes prove it."""
        pointer = self._layouts.pointer
        words = [_number(core[at : at + pointer]) for at in range(0, len(core), pointer)]
        if kind == "string" and words[-2] <= words[-1] == STRING_BUFFER - 1 and core[words[-2]] == 0:
            return _text(core[: words[-2]])
        if kind == "vector" and not any(words):
            return []
        if not searched:
            return Gap(NOT_FOLLOWED)
        # The search would have found a sound container. Only in format 1 it passed over cleared vectors.
        if kind == "vector" and _is_cleared(*words):
            return []
        return Gap("unreadable")

    def _member(self, record: Record, node: Node, layout: Layout) -> None:
        """A container that is no field: the walk declared it, or it lies in bytes that have no name."""
        kind, name, at = CONTAINERS.get(node["kind"]), node.get("name"), node["at"]
        if kind == "vector" and not name and not node["elements"] and node.get("gap") != "cut short":
            return  # Any repeated pointer looks like an empty vector, so only a layout can say that it is one.
        if kind:
            pointer = self._layouts.pointer
            size = core_size(kind, pointer)
            if not name and record.roles[at : at + size] != bytes(size):
                return
            at -= pointer * slots_before(self._layouts.compiler, kind)
            core = self._claim(record, kind, at)
            if kind == "string" and not name:
                # A few numbers can look like a string, so the rest of its buffer is still compared.
                short = _number(record.data[core.stop - pointer : core.stop]) < STRING_BUFFER
                used = (
                    _number(record.data[core.stop - 2 * pointer : core.stop - pointer]) + 1
                    if short
                    else pointer
                )
                record.roles[core.start + used : core.start + STRING_BUFFER] = [Role.SPARE] * (
                    STRING_BUFFER - used
                )
        label = name if name and name not in record and name not in RESERVED else f"+{max(at, 0):#04x}"
        record[label] = self._container(node, layout.spec.members.get(name or ""))


def _is_cleared(first: int, last: int, end: int) -> bool:
    """Return whether a vector's pointers are those of one that has memory and no elements."""
    return _LOWEST_ADDRESS <= first == last < end <= first + _MAX_VECTOR and first % 4 == 0


def _finish(record: Record, layout: Layout) -> Record:
    if layout.spec.wire == "unknown":
        record["wire"] = None
    elif layout.spec.wire:
        record["wire"] = [_part(record[name], index) for name, index in layout.spec.wire_order()]
    if unnamed := {
        f"+{run.start():#04x}": record.data[slice(*run.span())] for run in _UNNAMED.finditer(record.roles)
    }:
        record["unnamed"] = unnamed
    return record


def _part(value: Any, index: int | None) -> Any:
    if index is None or value is None:
        return value
    return Unknown(value.value[index]) if isinstance(value, Unknown) else value[index]


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _text(data: bytes) -> str:
    try:
        return data.decode("cp1252")
    except UnicodeError:
        text = Garbled(data.decode("cp1252", "backslashreplace"))
        text.data = data
        return text


@lru_cache(1 << 12)
def _value(kind: str, data: bytes) -> Any:
    """No two patterns of bits give the same value, so that comparing values is comparing bytes."""
    if kind == "bool":
        return bool(data[0]) if data[0] <= 1 else data[0]
    (value,) = struct.unpack(f"<{CODES[kind]}", data)
    if kind[0] == "f" and math.isnan(value):
        return f"nan({_number(data):#x})"
    return float(str(np.float32(value))) if kind == "f32" else value
