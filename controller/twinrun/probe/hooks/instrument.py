"""Lays a probe's hooks out for the recorder: which field goes in which column of which ring."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from twinrun import numbers, yamlfile
from twinrun.errors import suggest
from twinrun.probe.hooks import expressions
from twinrun.probe.hooks.expressions import SIZES
from twinrun.probe.hooks.fields import make_field, uses, value_field
from twinrun.probe.hooks.schema import CallSpec, FieldSpec, HookSpec
from twinrun.probe.hooks.script import read_script, script_field
from twinrun.probe.load import Probe
from twinrun.probe.pins import values as pin_values
from twinrun.probe.pins.check import check_pin
from twinrun.probe.places.resolve import Places
from twinrun.probe.places.schema import PlaceSpec
from twinrun.runner.job import NOTES, NOWHERE, ROW_HEADER, Expr, Field, Hook, Instrument, Phase, Pin, Ring
from twinrun.yamlfile import Key

MAX_FIELDS = 14
"""A row's flags have two bits for each field and for `observed`."""
MAX_WATCHPOINTS = 4
FUNCTION = "function"
_LONGEST_FUNCTION = 4096
"""The most bytes in that field. agent/recorder/recorder.js keeps a quarter as many characters of a name."""
RESERVED = ("seq", "hook", "thread", "observed", "used", "pinned")
_WRITE = {"instruction": "ptr", "value": "u64", "caller2": "ptr", "caller3": "ptr", "caller4": "ptr"}
"""The fields of a watchpoint, in the order in which agent/watchpoints/watchpoints.js gives them."""

_Phases = dict[str, list[Field]]
"""A hook's fields by when they are read, which is "entry" or "exit"."""


def lay_out(probe: Probe, places: Places) -> Instrument:
    """Return the probe's hooks as the log arm has them, and add the places that they name to `places`."""
    watchpoints = [spec for spec in probe.spec.hooks.values() if spec.watchpoint]
    if len(watchpoints) > MAX_WATCHPOINTS:
        raise probe.error(("hooks",), f"a processor has {MAX_WATCHPOINTS} watchpoints.", "Use fewer.")
    layout = _Layout(probe, places)
    hooks = [layout.hook(name, spec) for name, spec in probe.spec.hooks.items()]
    for hook in hooks:
        _mark_latest(hook, layout.latest)
    instrument: Instrument = {
        "places": places.listed,
        "hooks": hooks,
        "latest": len(layout.latest),
        "rings": layout.rings,
    }
    if script := read_script(probe):
        instrument["script"] = script
    return instrument


def _mark_latest(hook: Hook, latest: list[str]) -> None:
    """Give each field that an expression reads as HOOK.FIELD the slot in which its latest value is kept."""
    exit_fields = hook["exit"]["fields"] if hook["exit"] else []
    for field in [*hook["entry"]["fields"], *exit_fields]:
        word = f"{hook['name']}.{field['name']}"
        if word in latest:
            field["latest"] = latest.index(word)


def _check_label(label: str, number: int, *, is_the_caller: bool = False) -> None:
    """Raise `ValueError` if a hook that has `number` fields so far cannot have one more of this name."""
    if number == MAX_FIELDS:
        raise ValueError(f"a hook has at most {MAX_FIELDS} fields: add another at the same place")
    if label in RESERVED or (label == "caller" and not is_the_caller):
        raise ValueError(f"every event has a `{label}` of its own: choose another name")


def _is_literal(text: str) -> bool:
    """Return whether text is one number, and not an expression or a name."""
    return bool(re.fullmatch(r"[-+]?(\d\w*|[\d.]+(e[-+]?\d+)?)", text.strip()))


def _constant(text: str, subject: Field) -> tuple[str, Expr]:
    """Return the type in which `only` compares a field with a number, and the number's bits in that type."""
    kind = subject["type"]
    if subject.get("untyped"):
        # The number itself shows what a field with no type must be, if it is ever to match.
        number = numbers.integer(text)
        if number < 0:
            kind = "i32" if number >= -(1 << 31) else "i64"
        elif number >> 32:
            kind = "u64"
    stored = pin_values.number_bytes(text.strip(), value_field(subject["name"], subject["expr"], kind))
    return kind, {"op": "number", "value": hex(int.from_bytes(stored, "little"))}


class _Layout:
    """Lays out one hook after another, and collects the rings and the latest values that they need."""

    def __init__(self, probe: Probe, places: Places) -> None:
        self.probe, self.places, self.specs = probe, places, probe.spec.hooks
        self.rings: list[Ring] = [{"file": NOTES, "unit": 1}]
        self.latest: list[str] = []
        """Each HOOK.FIELD whose latest value some expression reads."""

    @contextmanager
    def _at(self, *key: str | int) -> Iterator[Key]:
        """Give the block the whole key below `hooks`, and report its `ValueError` at that key's line."""
        try:
            yield ("hooks", *key)
        except ValueError as error:
            name = ".".join(part for part in key if isinstance(part, str) and part != "fields")
            raise self.probe.error(("hooks", *key), f"{name}: {error}") from None

    def hook(self, name: str, spec: HookSpec) -> Hook:
        if spec.at is None:
            return self._script_hook(name, spec.from_script or {})
        at = self.places.index(spec.at, ("hooks", name, "at"), every=not spec.watchpoint)
        phases = self._fields(name, spec)
        if self.places.listed[at].get("every"):
            self._add_function(name, spec, phases)
        if spec.callers > 1:
            self._add_callers(name, spec, phases)
        only = [self._condition(name, phases, *pair) for pair in spec.only.items()]
        with self._at(name):
            is_method = any(uses(field, "this") for fields in (*phases.values(), *only) for field in fields)
            if is_method and spec.convention not in (None, "thiscall"):
                raise ValueError(f"a {spec.convention} function has no `this`: use arg0, or thiscall")
        pin = self._pin(name, spec, phases)
        is_region = any(other.within == name for other in self.specs.values())
        hook: Hook = {
            "name": name,
            "at": at,
            "convention": spec.convention or ("thiscall" if is_method else "cdecl"),
            "optional": spec.optional,
            "entry": self._phase(name, "entry", phases["entry"]),
            "exit": self._phase(name, "exit", phases["exit"]) if phases["exit"] or is_region else None,
            "pin": pin,
        }
        if only:
            hook["only"] = only
        if spec.callers > 1:
            hook["callers"] = spec.callers
        if spec.within:
            hook["within"] = self._other_hook(spec.within, name, "within")
        if spec.call:
            hook["call"] = self._call(name, spec.call)
        if point := spec.watchpoint:
            start = point.start and self._other_hook(point.start, name, "watchpoint", "from")
            until = point.until and self._other_hook(point.until, name, "watchpoint", "until")
            hook["watchpoint"] = {"size": point.size, "from": start, "until": until}
        return hook

    def _script_hook(self, name: str, types: dict[str, str]) -> Hook:
        """Return a hook that has no place, and whose events the probe's script records."""
        if self.probe.spec.script is None:
            key = ("hooks", name, "from_script")
            raise self.probe.error(
                key, f"{name} is `from_script`, and the probe has none.", "Add `script: FILE`."
            )
        fields: list[Field] = []
        for label, kind in types.items():
            with self._at(name, "from_script", label):
                _check_label(label, len(fields))
                fields.append(script_field(label, kind))
        return {
            "name": name,
            "at": NOWHERE,
            "convention": "cdecl",
            "optional": False,
            "entry": self._phase(name, "entry", fields),
            "exit": None,
            "pin": None,
            "from_script": True,
        }

    def _add_callers(self, name: str, spec: HookSpec, phases: _Phases) -> None:
        """Give a hook the fields `caller2` and onwards."""
        with self._at(name, "callers"):
            for depth in range(1, spec.callers):
                label = f"caller{depth + 1}"
                if label in spec.fields:
                    raise ValueError(f"this gives the hook a field `{label}`: choose another name for yours")
                phases["entry"].append(value_field(label, {"op": "outer_caller", "index": depth}, "ptr"))
            if len(phases["entry"]) + len(phases["exit"]) > MAX_FIELDS:
                raise ValueError(
                    f"each caller after the first is one of a hook's {MAX_FIELDS} fields: add a second hook there"
                )

    def _add_function(self, name: str, spec: HookSpec, phases: _Phases) -> None:
        """Give a hook at a wildcard the field that says which function was called."""
        with self._at(name, "fields"):
            if FUNCTION in spec.fields:
                raise ValueError(f"a hook at a wildcard has a `{FUNCTION}` of its own: choose another name")
            if len(spec.fields) == MAX_FIELDS:
                raise ValueError(f"a hook at a wildcard has at most {MAX_FIELDS - 1} fields")
        field = value_field(FUNCTION, {"op": FUNCTION}, "utf-8")
        field["kind"], field["size"] = "string", _LONGEST_FUNCTION
        phases["entry"].insert(0, field)

    def _other_hook(self, wanted: str, name: str, *key: str) -> str:
        """Return the name of a hook that the hook `name` refers to, after checking that it may."""
        others = [
            other for other, spec in self.specs.items() if other != name and spec.at and not spec.watchpoint
        ]
        with self._at(name, *key):
            if wanted not in others:
                raise ValueError(f"there is no other hook {wanted!r}. {suggest(wanted, others)}")
        return wanted

    def _place(self, text: str, key: Key) -> PlaceSpec | str:
        """Read what is inside `at()`, which may be a mapping such as `{callee: 0x401000}`."""
        if not text.startswith("{"):
            return text
        return yamlfile.embedded(text, self.probe.document.where(*key)).validate(PlaceSpec)

    def _field(self, name: str, spec: FieldSpec, key: Key) -> Field:
        """Resolve one field. A name in its expressions is another hook's field, or else a place."""

        def lookup(word: str) -> Expr:
            hook, _, field = word.rpartition(".")
            if hook not in self.specs:
                return {"op": "place", "index": self.places.index(self._place(word, key), key)}
            recorded = [label for label, written in self.specs[hook].fields.items() if written.value]
            if field not in recorded:
                raise ValueError(f"{hook} records no number {field!r}. {suggest(field, recorded)}")
            if word not in self.latest:
                self.latest.append(word)
            return {"op": "latest", "index": self.latest.index(word)}

        return make_field(name, spec, lookup)

    def _fields(self, name: str, spec: HookSpec) -> _Phases:
        """Resolve a hook's fields, and sort them by when they are read."""
        phases: _Phases = {"entry": [], "exit": []}
        if spec.watchpoint:
            phases["entry"] = [value_field(label, {"op": "given"}, kind) for label, kind in _WRITE.items()]
        for number, (label, written) in enumerate(spec.fields.items()):
            with self._at(name, "fields", label) as key:
                _check_label(label, number, is_the_caller=written.value == "caller")
                field = self._field(label, written, key)
                if uses(field, "given") and not spec.call:
                    raise ValueError("`given` exists only in a hook with a `call`")
            phases[written.when or ("exit" if uses(field, "ret") else "entry")].append(field)
        return phases

    def _condition(self, name: str, phases: _Phases, left: str, right: str) -> list[Field]:
        """Return the two fields that one entry of `only` compares. Both have the same type."""
        with self._at(name, "only", left) as key:
            named = {field["name"]: field for fields in phases.values() for field in fields}
            subject = named[left] if left in named else self._field(left, FieldSpec(value=left), key)
            other = self._field(left, FieldSpec(value=right), key) if not _is_literal(right) else None
            if uses(subject, "outer_caller"):
                raise ValueError("`only` cannot test a caller beyond the first: use `within`")
            known = subject["kind"] == "value" and subject not in phases["exit"]
            if not known or uses(subject, "ret") or (other and uses(other, "ret")):
                raise ValueError("`only` takes a number that is known at entry")
            kind = subject["type"]
            if other:
                if subject.get("untyped") and other["size"] == 8:
                    kind = other["type"]
                expr = other["expr"]
                if expressions.is_constant(expr) and not expressions.fits(expr, SIZES[kind] or 8):
                    raise ValueError(f"{right} does not fit in {left}, which is a {kind}: give it a type")
            else:
                kind, expr = _constant(right, subject)
            if kind == "ptr" and expr["op"] == "number" and int(expr["value"], 16) != 0:
                raise ValueError(f"a fixed address must be rebased: write it as at({right})")
            return [value_field(left, subject["expr"], kind), value_field(left, expr, kind)]

    def _call(self, name: str, call: CallSpec) -> dict[str, Any]:
        """Return a hook's `call` as the agent takes it. A pinned last argument becomes `given`, the pin's value."""
        texts = [*call.args[:-1], "given"] if call.pinned_argument else list(call.args)
        if call.this:
            texts.insert(0, call.this)
        with self._at(name, "call") as key:
            args = [self._field("", FieldSpec(value=text), key) for text in texts]
            if call.this and args[0]["expr"]["op"] == "number":
                raise ValueError(f"a fixed address must be rebased: write it as at({call.this})")
            return {
                "function": self.places.index(call.function, (*key, "function")),
                "convention": call.convention or ("thiscall" if call.this else "cdecl"),
                "args": [value_field("", field["expr"], "ptr") for field in args],
            }

    def _ring(self, label: str, unit: int) -> int:
        """Add a ring whose items have `unit` bytes, and return its number."""
        self.rings.append({"file": f"{len(self.rings)}-{label.replace(':', '_')}.bin", "unit": unit})
        return len(self.rings) - 1

    def _phase(self, hook: str, when: str, fields: list[Field]) -> Phase:
        """Give a hook's entry or exit a ring for its rows, and each of its buffers a ring of its own."""
        ring = self._ring(f"{hook}-{when}", ROW_HEADER + 8 * len(fields))
        for field in fields:
            if field["kind"] != "value":
                field["ring"] = self._ring(f"{hook}-{field['name']}", 1)
        return {"ring": ring, "fields": fields}

    def _pin(self, name: str, spec: HookSpec, phases: _Phases) -> Pin | None:
        """Check a hook's pins, and add the field `observed`, which keeps the value that they replace."""
        if not spec.pin:
            return None
        for number, rule in enumerate(spec.pin):
            with self._at(name, "pin", number) as key:
                when, field = check_pin(rule, spec.pin[0].field, phases)
                if rule.caller:
                    self.places.index(rule.caller, (*key, "caller"))
        phases[when].append(field | {"name": "observed"})
        return {"field": field["name"], "rules": []}
