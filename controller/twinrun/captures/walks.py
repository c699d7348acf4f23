"""Turns the bytes of a walk into named fields. agent/walks/walk_types.d.ts has the shape of what was recorded.

The agent records a tree of *nodes*. A node is a container, or an object, with the bytes of each of its elements and
the nodes that it found in them, which are the element's *members*. A container's *core* is the part of it that is the
same under every compiler, such as a vector's three pointers. Besides its fields, each decoded element says what every
one of its bytes is (its `ByteRole`), so that a comparison can go through the bytes that no field speaks for.
"""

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
from twinrun.captures.declared import declared_keys
from twinrun.captures.layouts import CONTAINERS, Layout, PlacedField, PlacedLayouts
from twinrun.captures.values import (
    BEYOND,
    CODES,
    NOT_FOLLOWED,
    ByteRole,
    Gap,
    Garbled,
    Pointer,
    Record,
    Unknown,
    bare,
)
from twinrun.plugins import games
from twinrun.probe.hooks.expressions import SIZES
from twinrun.probe.structures.containers import (
    STRING_BUFFER,
    ContainerKind,
    core_size,
    slots_before,
    whole_size,
)
from twinrun.probe.structures.layouts import RESERVED, LayoutKeys
from twinrun.runner.job import Field

_UNNAMED = re.compile(b"%c+" % ByteRole.UNNAMED)
_LOWEST_ADDRESS, _MAX_VECTOR = 0x10000, 1 << 24
"""The bounds within which agent/walks/walk.js takes three pointers for a vector."""
WalkNode = dict[str, Any]
"""A node as the JSON that the agent wrote. `_RecordedNode` lists its keys."""
Members = dict[tuple[str, int], WalkNode]
"""The containers in an element that no field has taken yet, by their kind and the offset of their core."""


class _RecordedElement(msgspec.Struct):
    bytes: Annotated[str, msgspec.Meta(pattern=r"^([0-9a-f]{2})*$")]
    members: "list[_RecordedNode]"


class _RecordedNode(msgspec.Struct):
    kind: Literal["vector", "list", "string", "object"]
    at: Annotated[int, msgspec.Meta(ge=0)]
    size: Annotated[int, msgspec.Meta(ge=0)] | None
    elements: list[_RecordedElement]
    name: str = ""
    """Only a member that the walk declared has a name. Any other was found by searching."""
    gap: str = ""


def _is_walk(raw: bytes) -> bool:
    """Return whether these bytes have the shape that the agent writes. Failing to read such bytes is a bug."""
    try:
        msgspec.json.decode(raw, type=_RecordedNode)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False
    return True


def _text_encoding(capture: Capture) -> str:
    """Return the encoding of the game whose keys the probe uses, or else of the first game that names one."""
    candidates = []
    for game in games():
        if game.text_encoding is None:
            continue
        keys = game.probe_keys()
        if keys and any(key in capture.request.probe.declares for key in keys.model_fields):
            return game.text_encoding
        candidates.append(game.text_encoding)
    return candidates[0] if candidates else "utf-8"


class WalkReader:
    """Decodes the walks of one field. Each becomes `{words, deep, value}`."""

    def __init__(self, capture: Capture, field: Field, space: AddressSpace) -> None:
        self._capture, self._space, self._settings = capture, space, field["walk"]
        specs = declared_keys(capture, LayoutKeys).layouts
        self._layouts = PlacedLayouts(specs, self._settings["compiler"], space.pointer_size)
        self._encoding = _text_encoding(capture)
        known = field["type"] in specs or field["type"] in (*CODES, "ptr", "string")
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

    def _container(self, node: WalkNode, of: str | None) -> Any:
        """Decode a node whose elements have the type `of`. If the walk broke off in it, return a gap with that part."""
        kind, size, gap = node["kind"], node["size"], node.get("gap")
        elements = [(bytes.fromhex(element["bytes"]), element["members"]) for element in node["elements"]]
        value: Any
        if not elements:
            value = None if gap or kind in ("string", "object") else []
        elif kind == "string":
            value = self._text(elements[0][0])
        elif kind == "object":
            value = self._element(*elements[0], of, size)
        elif kind == "vector" and not size:
            value = self._divided(*elements[0], of, whole=not gap)
        else:
            value = [self._element(data, members, of, size) for data, members in elements]
        return Gap(gap, value) if gap else value

    def _divided(self, data: bytes, members: list[WalkNode], of: str | None, *, whole: bool) -> Any:
        """Decode a vector that was recorded in one piece. It stays one while the size of its elements is not known."""
        size = self._layouts[of].size
        if not size:
            return self._element(data, members, None, len(data))
        if whole and len(data) % size:
            return Gap(f"not a whole number of {of}", self._element(data, members, None, len(data)))
        by_element = defaultdict(list)
        for node in members:
            index, offset = divmod(node["at"], size)
            by_element[index].append(node | {"at": offset})
        return [
            self._element(data[at : at + size], by_element[at // size], of, size)
            for at in range(0, len(data), size)
        ]

    def _element(self, data: bytes, nodes: list[WalkNode], of: str | None, size: int | None) -> Any:
        """Decode one element of the type `of`. `size` is its real size if the walk knew it, and `data` may be shorter."""
        layout = self._layouts[of]
        if of in SIZES and len(data) == layout.extent:
            return self._scalar(of, data)
        members = {(node["kind"], node["at"]): node for node in nodes}
        has_declared_members = any("name" in node for node in nodes)
        searched = self._settings["deep"] and not has_declared_members
        record = self._record(data, 0, members, of, searched)
        if layout.size and not size:
            record.claim(layout.size, len(data), ByteRole.SPARE)
        for node in members.values():
            self._add_member(record, node, layout)
        if not has_declared_members and self._is_cut_by_window(data, size or layout.size):
            record[f"+{len(data):#04x}..."] = Gap(BEYOND)
        return _finish(record, layout)

    def _is_cut_by_window(self, data: bytes, size: int | None) -> bool:
        """Return whether an element may go on beyond its recorded bytes. Without a size, it may if it fills the window."""
        if size:
            return len(data) < size
        return bool(len(data) == 4 * self._settings["words"])

    def _record(self, data: bytes, base: int, members: Members, name: str | None, searched: bool) -> Record:
        """Decode the fields of the layout `name`, and take out of `members` the containers that are among them.

        `data` lies at the offset `base` of its element. `searched` says whether the agent searched it for containers.
        """
        layout, record = self._layouts[name], Record(data)
        record.layout, record.key = name or "", layout.spec.key
        if layout.dense:
            # Whatever no field claims below is padding.
            record.claim(0, layout.fields[-1].stop if layout.spec.partial else layout.extent, ByteRole.SPARE)
        for field in layout.fields:
            slot = field.slot
            if slot.when and bare(record[slot.when]) is False:
                record[field.name] = None
                record.claim(field.at, field.stop, ByteRole.SPARE)
                continue
            if slot.count:
                offsets = [field.at + index * field.stride for index in range(slot.count)]
                value = [self._field(record, base, at, field, members, searched) for at in offsets]
            else:
                value = self._field(record, base, field.at, field, members, searched)
            record[field.name] = Unknown(value) if slot.unknown else value
            if slot.noise:
                record.noise[field.name] = range(field.at, field.stop)
        if layout.spec.unused:
            record.unused = all(bare(record[marker]) == 0 for marker in layout.spec.unused)
        return record

    def _field(
        self, record: Record, base: int, at: int, field: PlacedField, members: Members, searched: bool
    ) -> Any:
        """Decode the value of a field, or of one element of an array, at the offset `at`, and claim its bytes."""
        kind, data = field.slot.type, record.data[at : at + field.stride]
        if kind in CONTAINERS:
            core = self._claim_container(record, CONTAINERS[kind], at)
            if node := members.pop((kind, base + core.start), None):
                return self._container(node, field.slot.of)
            if core.stop > len(record.data):
                return Gap(BEYOND)
            return self._within_core(CONTAINERS[kind], record.data[core.start : core.stop], searched=searched)
        if kind in self._layouts.specs:
            record.claim(at, at + field.stride, ByteRole.FIELD)
            return self._nested(data, base + at, members, kind, searched)
        if len(data) < field.stride:
            return Gap(BEYOND)
        record.claim(at, at + field.stride, ByteRole.NOISE if field.slot.noise else ByteRole.FIELD)
        return self._scalar(kind, data)

    def _nested(self, data: bytes, base: int, members: Members, name: str, searched: bool) -> Record:
        """Decode a field whose type is another layout. It takes all the members that lie within its bytes."""
        record, layout = self._record(data, base, members, name, searched), self._layouts[name]
        for kind, at in list(members):
            if base <= at < base + len(data):
                self._add_member(record, members.pop((kind, at)) | {"at": at - base}, layout)
        return _finish(record, layout)

    def _scalar(self, kind: str, data: bytes) -> Any:
        if kind == "ptr":
            return Pointer(self._space.name(_unsigned(data)))
        return _number(kind, data)

    def _text(self, data: bytes) -> str:
        try:
            return data.decode(self._encoding)
        except UnicodeError:
            text = Garbled(data.decode(self._encoding, "backslashreplace"))
            text.data = data
            return text

    def _claim_container(self, record: Record, kind: ContainerKind, at: int) -> range:
        """Claim a container's own bytes, since its contents are compared in their place. Return those of its core."""
        compiler, pointer = self._layouts.compiler, self._layouts.pointer
        start = at + pointer * slots_before(compiler, kind)
        core = range(start, start + core_size(kind, pointer))
        record.claim(at, at + whole_size(compiler, kind, pointer), ByteRole.SPARE)
        record.claim(core.start, core.stop, ByteRole.FIELD)
        return core

    def _words(self, core: bytes) -> list[int]:
        """Split a container's core into numbers of a pointer's size. A string's last two are its length and capacity."""
        pointer = self._layouts.pointer
        return [_unsigned(core[at : at + pointer]) for at in range(0, len(core), pointer)]

    def _within_core(self, kind: ContainerKind, core: bytes, *, searched: bool) -> Any:
        """Return what a container that was not followed holds, as far as its own bytes prove it."""
        words = self._words(core)
        if kind == "string":
            length, capacity = words[-2:]
            if length <= capacity == STRING_BUFFER - 1 and core[length] == 0:
                return self._text(core[:length])
        if kind == "vector" and not any(words):
            return []
        if not searched:
            return Gap(NOT_FOLLOWED)
        # The search would have found a sound container. Only in format 1 it passed over cleared vectors.
        if kind == "vector" and _is_cleared(*words):
            return []
        return Gap("unreadable")

    def _add_member(self, record: Record, node: WalkNode, layout: Layout) -> None:
        """Add a container that is no field: the walk declared it, or the search found it in bytes that have no name."""
        kind, name, at = CONTAINERS.get(node["kind"]), node.get("name"), node["at"]
        if kind:
            if not name and not self._is_credible(record, kind, node):
                return
            at -= self._layouts.pointer * slots_before(self._layouts.compiler, kind)
            core = self._claim_container(record, kind, at)
            if kind == "string" and not name:
                self._release_rest_of_buffer(record, core)
        if name and name not in record and name not in RESERVED:
            label = name
        else:
            label = f"+{max(at, 0):#04x}"
        record[label] = self._container(node, layout.spec.members.get(name or ""))

    def _is_credible(self, record: Record, kind: ContainerKind, node: WalkNode) -> bool:
        """Return whether to believe in a container that the search found. It must lie in bytes that nothing claims."""
        if kind == "vector" and not node["elements"] and node.get("gap") != "cut short":
            return False  # Any repeated pointer looks like an empty vector, so only a layout can say that it is one.
        at, size = node["at"], core_size(kind, self._layouts.pointer)
        return record.roles[at : at + size] == bytes([ByteRole.UNNAMED]) * size

    def _release_rest_of_buffer(self, record: Record, core: range) -> None:
        """Have the unused part of a found string's buffer compared, since a few numbers can look like a string."""
        pointer = self._layouts.pointer
        length = _unsigned(record.data[core.stop - 2 * pointer : core.stop - pointer])
        capacity = _unsigned(record.data[core.stop - pointer : core.stop])
        # A short string lies in the buffer with its terminator. A longer one has only a pointer there.
        used = length + 1 if capacity < STRING_BUFFER else pointer
        record.roles[core.start + used : core.start + STRING_BUFFER] = [ByteRole.SPARE] * (
            STRING_BUFFER - used
        )


def _is_cleared(first: int, last: int, end: int) -> bool:
    """Return whether a vector's pointers are those of one that has memory and no elements."""
    return _LOWEST_ADDRESS <= first == last < end <= first + _MAX_VECTOR and first % 4 == 0


def _finish(record: Record, layout: Layout) -> Record:
    """Add the keys that are derived from an element's fields: `wire`, and `unnamed` for the bytes that are left."""
    if layout.spec.wire == "unknown":
        record["wire"] = None
    elif layout.spec.wire:
        record["wire"] = [_wire_item(record[name], index) for name, index in layout.spec.wire_order()]
    unnamed = {
        f"+{stretch.start():#04x}": record.data[stretch.start() : stretch.end()]
        for stretch in _UNNAMED.finditer(record.roles)
    }
    if unnamed:
        record["unnamed"] = unnamed
    return record


def _wire_item(value: Any, index: int | None) -> Any:
    """Return a field's value, or one element of it if there is an index."""
    if index is None or value is None:
        return value
    return Unknown(value.value[index]) if isinstance(value, Unknown) else value[index]


def _unsigned(data: bytes) -> int:
    return int.from_bytes(data, "little")


@lru_cache(1 << 12)
def _number(kind: str, data: bytes) -> Any:
    """Decode a number or a bool. No two patterns of bits give the same value, so comparing values is comparing bytes."""
    if kind == "bool":
        return bool(data[0]) if data[0] <= 1 else data[0]
    (value,) = struct.unpack(f"<{CODES[kind]}", data)
    if isinstance(value, float) and math.isnan(value):
        return f"nan({_unsigned(data):#x})"
    if kind == "f32":
        return float(str(np.float32(value)))  # This has the fewest digits that keep the float's bits.
    return value
