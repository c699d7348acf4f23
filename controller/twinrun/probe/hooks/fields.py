"""Turns a field as a probe writes it into a field as the recorder takes it."""

import re
from collections.abc import Callable

from twinrun.errors import suggest
from twinrun.probe.hooks import expressions
from twinrun.probe.hooks.expressions import SIZES
from twinrun.probe.hooks.schema import MAX_BYTES, FieldSpec
from twinrun.runner.job import Expr, Field

_LIMITS = {"bytes": 1 << 20, "string": 1024}
"""The most bytes that are kept of a buffer with no fixed size and no `limit`."""
_HASH_SIZES = {"md5": 16, "sha256": 32}
_ENCODINGS = ("utf-8", "cp1252", "latin-1", "ascii")


def value_field(name: str, expr: Expr, kind: str) -> Field:
    """Return a field that records one number of the type `kind`."""
    size = SIZES.get(kind, 0)
    return {
        "name": name,
        "kind": "value",
        "type": kind,
        "size": size,
        "expr": expr,
        "length": None,
        "ring": None,
    }


def uses(field: Field, op: str) -> bool:
    """Return whether the field's expression or its length has an operation, such as `ret` or `this`."""
    roots = [root for root in (field["expr"], field["length"]) if root]
    return any(part["op"] == op for root in roots for part in expressions.parts(root))


def make_field(name: str, spec: FieldSpec, lookup: Callable[[str], Expr]) -> Field:
    """Return the recorder's form of a field, or raise `ValueError`. `lookup` resolves the names in its expressions."""
    text = spec.walk.start if spec.walk else spec.value or spec.bytes or spec.string or spec.hash or ""
    expr, kind = expressions.parse(text, lookup)
    field = value_field(name, expr, spec.type or kind)
    if spec.walk:
        field.update({"kind": "walk", "type": spec.type or "walk", "size": 0, "walk": spec.walk.for_agent()})
    elif spec.value is None:
        length = None
        if spec.size:
            length, _ = expressions.parse(spec.size, lookup)
        if expressions.is_constant(expr):
            raise ValueError("a fixed address must be rebased: write it as at(0x...)")
        if spec.hash:
            _as_hash(field, spec.type or "md5", length)
        else:
            _as_buffer(field, spec, length)
    elif field["type"] not in SIZES:
        raise ValueError(f"unknown type {field['type']!r}. {suggest(field['type'], list(SIZES))}")
    elif expr["op"] == "load" and expr["size"] != field["size"]:
        raise ValueError(f"write {field['type']}(...) to read memory as {field['type']}")
    elif not spec.type and not expressions.states_type(text) and kind == "u32" and _may_be_wider(expr):
        field["untyped"] = True
    if spec.when == "entry" and uses(field, "ret"):
        raise ValueError("`ret` exists only at exit")
    return field


def _may_be_wider(expr: Expr) -> bool:
    """Return whether an expression that states no type could have more than 32 bits."""
    if expr["op"] == "register":
        return not re.fullmatch(r"e..|[ws]\d+", expr["name"])
    return expr["op"] not in ("load", "given", "is_random")


def _as_hash(field: Field, algorithm: str, length: Expr | None) -> None:
    """Change the field to record the hash of the bytes at its address."""
    if algorithm not in _HASH_SIZES:
        raise ValueError(f"a hash's type is {' or '.join(_HASH_SIZES)}")
    field.update({"kind": "hash", "type": algorithm, "size": _HASH_SIZES[algorithm], "length": length})


def _as_buffer(field: Field, spec: FieldSpec, length: Expr | None) -> None:
    """Change the field to record the bytes or the string at its address."""
    field["kind"] = "bytes" if spec.bytes else "string"
    field["type"] = spec.type or ("bytes" if spec.bytes else "utf-8")
    fixed = int(length["value"], 16) if length and length["op"] == "number" else None
    field["size"] = spec.limit or fixed or _LIMITS[field["kind"]]
    field["length"] = length or {"op": "number", "value": hex(field["size"])}
    if field["size"] > MAX_BYTES:
        raise ValueError(f"a field holds at most {MAX_BYTES} bytes")
    if spec.string and field["type"] not in _ENCODINGS:
        raise ValueError(f"a string's type is one of {', '.join(_ENCODINGS)}")
    if spec.bytes and field["type"] != "bytes" and not SIZES.get(field["type"]):
        raise ValueError(f"bytes cannot be read as {field['type']!r}: use a number's type, such as u32")


def can_be_pinned(field: Field, when: str) -> bool:
    """Return whether the recorder can write to what this field reads, at entry or at exit."""
    if field["kind"] != "value":
        return field["kind"] == "bytes"
    op = field["expr"]["op"]
    return op in ("load", "register", "ret", "given") or (op in ("arg", "this") and when == "entry")
