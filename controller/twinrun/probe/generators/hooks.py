"""Expands a probe's generators into the ordinary hooks that record them. generators/calls.py reads their fields."""

from typing import Any, NamedTuple

from twinrun.errors import UsageError
from twinrun.probe.generators.field_names import AFTER, BEHIND_STATE, address_field, hook_name
from twinrun.probe.generators.schema import DrawSpec, GeneratorKeys, GeneratorSpec, MethodSpec, SeedSpec
from twinrun.yamlfile import Document, Key


class GeneratedField(NamedTuple):
    text: str | dict[str, str]
    """The field as a probe would write it."""
    source: Key
    """The key of the probe that it comes from, at which an error in it is reported."""


GeneratedFields = dict[str, GeneratedField]


class GeneratedHook(NamedTuple):
    name: str
    source: Key
    """The key of the probe that declares the function."""
    fields: GeneratedFields


def generator_hooks(document: Document) -> Document:
    """Return the hooks that the probe's generators stand for. Each part has the line that it comes from."""
    declared = Document({"generators": document.data["generators"]}, document.lines).validate(GeneratorKeys)
    hooks: dict[str, Any] = {}
    lines: dict[Key, str] = {}
    for generator, spec in declared.generators.items():
        for name, source, fields in _hooks_of(generator, spec):
            if name in hooks:
                raise UsageError(f"{document.where(*source)}: two regions are named {name}.", "Rename one.")
            function = _function_as_written(document, source)
            hooks[name] = {
                "at": function["at"],
                "fields": {label: field.text for label, field in fields.items()},
            }
            if function.get("convention") not in (None, "none"):
                hooks[name]["convention"] = function["convention"]
            for key in (("hooks",), ("hooks", name), ("hooks", name, "fields")):
                lines[key] = document.where(*source)
            lines["hooks", name, "at"] = document.where(*source, "at")
            for label, field in fields.items():
                lines["hooks", name, "fields", label] = document.where(*field.source)
    return Document({"hooks": hooks}, lines)


def _function_as_written(document: Document, source: Key) -> dict[str, Any]:
    """Return the declaration of a function, with plain text spelled out as `at`."""
    function = document.data
    for part in source:
        function = function[part]
    return {"at": function} if isinstance(function, str) else function


def refuse_overrides(generated: Document, own: Document) -> None:
    """Refuse a hook of the probe that changes the place or a field of a generated one, which the ledger relies on."""
    for name, hook in generated.data["hooks"].items():
        if key := _first_override(hook, own.data["hooks"].get(name)):
            raise UsageError(
                f"{own.where('hooks', name, *key)}: {name} has its `{key[-1]}` from {generated.where('hooks', name)}.",
                "Leave it out here, or give it or the hook another name.",
            )


def _first_override(generated: dict[str, Any], written: object) -> Key | None:
    """Return the first key of a written hook that would replace a part of the generated one."""
    if not isinstance(written, dict):
        return None
    if written.get("at", generated["at"]) != generated["at"]:
        return ("at",)
    if isinstance(written.get("fields"), dict):
        for label in written["fields"]:
            if label in generated["fields"]:
                return ("fields", label)
    return None


def _hooks_of(generator: str, spec: GeneratorSpec) -> list[GeneratedHook]:
    """Return a hook for each function of one generator: its seed function, draws, owners and regions."""
    top: Key = ("generators", generator)
    hooks = []
    source: Key
    if spec.seed:
        hooks.append(_seed_hook(hook_name(generator, "seed"), spec, spec.seed, top, (*top, "seed")))
    for name, reset in spec.resets.items():
        hooks.append(_seed_hook(hook_name(generator, name), spec, reset, top, (*top, "resets", name)))
    for name, draw in spec.draws.items():
        source = (*top, "draws", name)
        hooks.append(GeneratedHook(hook_name(generator, name), source, _draw_fields(spec, draw, top, source)))
    # The first hook also records where the objects at fixed addresses are, so that the ledger can name them.
    for name, place in spec.objects.items():
        hooks[0].fields[address_field(name)] = GeneratedField(f"at({place})", (*top, "objects", name))
    for name, owner in spec.owners.items():
        source = (*top, "owners", name)
        fields = _given(source, id=owner.id, seed=owner.seed) | _only_the_return(source)
        hooks.append(GeneratedHook(hook_name(generator, name), source, fields))
    for name, region in spec.regions.items():
        source = (*top, "regions", name)
        readings = _readings(spec, region.object, (*source, "object"), at_entry=True)
        hooks.append(GeneratedHook(name, source, _given(source, id=region.id) | readings))
    return hooks


def _object_in(function: MethodSpec, source: Key, spec: GeneratorSpec, top: Key) -> tuple[str | None, Key]:
    """Return where a seed or draw function has the object, and the key of the probe that says so."""
    if function.object is None:
        return spec.object, (*top, "object")
    return function.object, (*source, "object")


def _seed_hook(name: str, spec: GeneratorSpec, function: SeedSpec, top: Key, source: Key) -> GeneratedHook:
    """Return the hook of a function that seeds or resets: its seed, and the object as the function leaves it."""
    address, at_object = _object_in(function, source, spec, top)
    fields = {}
    if function.value:
        fields["seed"] = GeneratedField(function.value, (*source, "value"))
    fields |= _readings(spec, address, at_object, at_entry=False)
    if size := spec.make_algorithm().state_size:
        state = {"bytes": f"{address}+{spec.state}", "size": str(size), "when": "exit"}
        fields["state"] = GeneratedField(state, at_object)
    return GeneratedHook(name, source, fields)


def _draw_fields(spec: GeneratorSpec, draw: DrawSpec, top: Key, source: Key) -> GeneratedFields:
    """Return the fields of a draw function: its bound, its result, and the object before and after the call."""
    address, at_object = _object_in(draw, source, spec, top)
    fields = _given(source, bound=draw.bound, result=draw.result)
    fields |= _readings(spec, address, at_object, at_entry=True)
    if spec.index == "find" and spec.left is None:
        end = (spec.state or 0) + (spec.make_algorithm().state_size or 0)
        for label, offset in BEHIND_STATE.items():
            fields |= _at_entry_and_exit(label, f"u64({address}+{end + offset})", at_object)
    return fields


def _given(source: Key, **expressions: str | None) -> GeneratedFields:
    """Return a field for each of these keys of a function that the probe gives."""
    return {label: GeneratedField(text, (*source, label)) for label, text in expressions.items() if text}


def _only_the_return(source: Key) -> GeneratedFields:
    """Return a field with no meaning of its own, since a hook records the end of a call only if it has an exit field."""
    return {"returned": GeneratedField({"value": "1", "type": "bool", "when": "exit"}, source)}


def _at_entry_and_exit(label: str, expression: str, source: Key) -> GeneratedFields:
    return {
        label: GeneratedField(expression, source),
        label + AFTER: GeneratedField({"value": expression, "when": "exit"}, source),
    }


def _counter_type(wrap: int | None) -> str:
    """Return the type as which a counter is read. One that wraps may be kept in fewer bytes than four."""
    if wrap is None or wrap > 1 << 16:
        return "i32"
    return "u16" if wrap > 1 << 8 else "u8"


def _readings(spec: GeneratorSpec, address: str | None, source: Key, *, at_entry: bool) -> GeneratedFields:
    """Return the fields that say where the object is, and hold enough of its state to tell its position."""
    if address is None:
        return _only_the_return(source)
    expressions = {}
    counter = spec.index if isinstance(spec.index, int) else spec.left
    if counter is not None:
        expressions["counter"] = f"{_counter_type(spec.wrap)}({address}+{counter})"
    if spec.state is not None:
        for part in spec.make_algorithm().state_parts:
            expressions[part.name] = f"u{8 * part.size}({address}+{spec.state + part.offset})"

    fields = {"object": GeneratedField(f"{address} as ptr", source)}
    if not expressions:
        return fields | _only_the_return(source)
    for label, expression in expressions.items():
        fields |= _at_entry_and_exit(label, expression, source)
        if not at_entry:
            del fields[label]
    return fields
