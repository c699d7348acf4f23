"""Lays a probe's hooks out for the recorder: which field goes in which column of which ring."""

from twinrun.errors import suggest
from twinrun.probe import expressions
from twinrun.probe.expressions import SIZES
from twinrun.probe.hook_schema import MAX_BYTES, FieldSpec, HookSpec
from twinrun.probe.load import Probe
from twinrun.probe.places import Places
from twinrun.runner.job import NOTES, ROW_HEADER, Expr, Field, Hook, Instrument, Phase, Pin, Ring
from twinrun.yamlfile import Key

MAX_FIELDS = 14
"""A row's flags have two bits for each field and for `observed`."""
RESERVED = ("seq", "hook", "thread", "observed", "used", "pinned")
_LIMITS = {"bytes": 1 << 20, "string": 1024}


def lay_out(probe: Probe, places: Places) -> Instrument:
    """The hooks as the log arm has them."""
    layout = _Layout(probe, places)
    hooks = [layout.hook(name, spec) for name, spec in probe.spec.hooks.items()]
    return {"places": places.listed, "hooks": hooks, "rings": layout.rings}


def _uses(field: Field, op: str) -> bool:
    roots = filter(None, [field["expr"], field["length"]])
    return any(part["op"] == op for root in roots for part in expressions.parts(root))


class _Layout:
    def __init__(self, probe: Probe, places: Places) -> None:
        self.probe, self.places = probe, places
        self.rings: list[Ring] = [{"file": NOTES, "unit": 1}]

    def hook(self, name: str, spec: HookSpec) -> Hook:
        key = ("hooks", name)
        at = self.places.index(spec.at, (*key, "at"))
        if len(spec.fields) > MAX_FIELDS:
            raise self.probe.error(
                key, f"a hook has at most {MAX_FIELDS} fields", "Add another at the same place."
            )
        phases: dict[str, list[Field]] = {"entry": [], "exit": []}
        for label, written in spec.fields.items():
            try:
                field = self._field(label, written, (*key, "fields", label))
            except ValueError as error:
                raise self.probe.error((*key, "fields", label), f"{name}.{label}: {error}") from None
            phases[written.when or ("exit" if _uses(field, "ret") else "entry")].append(field)
        method = any(_uses(field, "this") for fields in phases.values() for field in fields)
        if method and spec.convention not in (None, "thiscall"):
            raise self.probe.error(
                key, f"a {spec.convention} function has no `this`", "Use arg0, or thiscall."
            )
        pin = self._pin(name, spec, phases)
        return {
            "name": name,
            "at": at,
            "convention": spec.convention or ("thiscall" if method else "cdecl"),
            "optional": spec.optional,
            "entry": self._phase(name, "entry", phases["entry"]),
            "exit": self._phase(name, "exit", phases["exit"]) if phases["exit"] else None,
            "pin": pin,
        }

    def _ring(self, label: str, unit: int) -> int:
        self.rings.append({"file": f"{len(self.rings)}-{label.replace(':', '_')}.bin", "unit": unit})
        return len(self.rings) - 1

    def _phase(self, hook: str, when: str, fields: list[Field]) -> Phase:
        ring = self._ring(f"{hook}-{when}", ROW_HEADER + 8 * len(fields))
        for field in fields:
            if field["kind"] != "value":
                field["ring"] = self._ring(f"{hook}-{field['name']}", 1)
        return {"ring": ring, "fields": fields}

    def _field(self, name: str, spec: FieldSpec, key: Key) -> Field:
        def parse(text: str) -> tuple[Expr, str]:
            return expressions.parse(text, lambda word: self.places.index(word, key))

        if name in RESERVED or (name == "caller" and spec.value != "caller"):
            raise ValueError(f"every event has a `{name}` of its own: choose another name")
        expr, kind = parse(spec.walk.start if spec.walk else spec.value or spec.bytes or spec.string or "")
        field: Field = {
            "name": name,
            "kind": "value",
            "type": spec.type or kind,
            "size": 0,
            "expr": expr,
            "length": None,
            "ring": None,
        }
        if spec.walk:
            field.update({"kind": "walk", "type": spec.type or "walk", "walk": spec.walk.for_agent()})
        elif spec.value is None:
            self._as_buffer(field, spec, parse(spec.size)[0] if spec.size else None)
        elif field["type"] in SIZES:
            field["size"] = SIZES[field["type"]]
            if expr["op"] == "load" and expr["size"] != field["size"]:
                raise ValueError(f"write {field['type']}(...) to read memory as {field['type']}")
        else:
            raise ValueError(f"unknown type {field['type']!r}. {suggest(field['type'], list(SIZES))}")
        if spec.when == "entry" and _uses(field, "ret"):
            raise ValueError("`ret` exists only at exit")
        return field

    def _as_buffer(self, field: Field, spec: FieldSpec, length: Expr | None) -> None:
        if expressions.is_constant(field["expr"]):
            raise ValueError("a fixed address must be rebased: write it as at(0x...)")
        field["kind"] = "bytes" if spec.bytes else "string"
        field["type"] = spec.type or ("bytes" if spec.bytes else "utf-8")
        fixed = int(length["value"], 16) if length and length["op"] == "number" else None
        field["size"] = spec.limit or fixed or _LIMITS[field["kind"]]
        field["length"] = length or {"op": "number", "value": hex(field["size"])}
        if field["size"] > MAX_BYTES:
            raise ValueError(f"a field holds at most {MAX_BYTES} bytes")
        if spec.string:
            if field["type"] not in ("utf-8", "cp1252", "latin-1", "ascii"):
                raise ValueError("a string's type is utf-8, cp1252, latin-1 or ascii")
        elif field["type"] != "bytes" and not SIZES.get(field["type"]):
            raise ValueError(f"bytes cannot be read as {field['type']!r}: use a number's type, such as u32")

    def _pin(self, name: str, spec: HookSpec, phases: dict[str, list[Field]]) -> Pin | None:
        if not spec.pin:
            return None
        found = {field["name"]: (when, field) for when, fields in phases.items() for field in fields}
        for number, rule in enumerate(spec.pin):
            key = ("hooks", name, "pin", number)
            for wanted in filter(None, [rule.field, rule.by]):
                if wanted not in found:
                    raise self.probe.error(
                        key, f"{name} has no field {wanted!r}.", suggest(wanted, list(found))
                    )
            when, field = found[rule.field]
            if rule.field != spec.pin[0].field:
                raise self.probe.error(key, "a hook pins one field", "Add another hook at the same place.")
            if not _can_replace(field, when):
                raise self.probe.error(
                    key,
                    f"{rule.field} cannot be pinned",
                    "Pin an argument at entry, a register, `ret`, a number in memory, or `bytes`.",
                )
            if rule.by and (
                rule.by == rule.field or found[rule.by][1]["kind"] != "value" or found[rule.by][0] > when
            ):
                raise self.probe.error(
                    key, f"{rule.by} cannot be the key", "Use another number that is known by then."
                )
            if rule.caller:
                self.places.index(rule.caller, (*key, "caller"))
        phases[when].append(field | {"name": "observed"})
        return {"field": field["name"], "rules": []}


def _can_replace(field: Field, when: str) -> bool:
    if field["kind"] != "value":
        return field["kind"] == "bytes"
    op = field["expr"]["op"]
    return op in ("load", "register", "ret") or (op in ("arg", "this") and when == "entry")
