"""The ordinary hooks that a probe's generators stand for. generators/calls.py reads their fields."""

from typing import Any

from twinrun.errors import UsageError
from twinrun.probe import generator_fields as words
from twinrun.probe.generator_schema import GeneratorKeys, GeneratorSpec
from twinrun.yamlfile import Document, Key

Fields = dict[str, tuple[Any, Key]]
"""Each field as a probe would write it, and the key that it comes from."""


def generator_hooks(document: Document) -> Document:
    """Each part of each hook has the line of the declaration that it comes from."""
    written = document.data["generators"]
    declared = Document({"generators": written}, document.lines).validate(GeneratorKeys)
    hooks: dict[str, Any] = {}
    lines: dict[Key, str] = {}
    for generator, spec in declared.generators.items():
        for name, key, fields in _functions(generator, spec):
            if name in hooks:
                raise UsageError(f"{document.where(*key)}: two regions are named {name}.", "Rename one.")
            function = document.data
            for part in key:
                function = function[part]
            function = {"at": function} if isinstance(function, str) else function
            hooks[name] = {
                "at": function["at"],
                "fields": {label: each for label, (each, _) in fields.items()},
            }
            if function.get("convention") not in (None, "none"):
                hooks[name]["convention"] = function["convention"]
            lines["hooks",] = lines["hooks", name] = lines["hooks", name, "fields"] = document.where(*key)
            lines["hooks", name, "at"] = document.where(*key, "at")
            for label, (_, source) in fields.items():
                lines["hooks", name, "fields", label] = document.where(*source)
    return Document({"hooks": hooks}, lines)


def refuse_overrides(generated: Document, own: Document) -> None:
    """The ledger relies on each generated hook's place and fields."""
    for name, hook in generated.data["hooks"].items():
        if isinstance(written := own.data["hooks"].get(name), dict):
            fields = written["fields"] if isinstance(written.get("fields"), dict) else {}
            changed: list[Key] = [("at",)] * (written.get("at", hook["at"]) != hook["at"])
            for key in changed + [("fields", label) for label in fields if label in hook["fields"]]:
                raise UsageError(
                    f"{own.where('hooks', name, *key)}: {name} has its `{key[-1]}` from {generated.where('hooks', name)}.",
                    "Leave it out here, or give it or the hook another name.",
                )


def _functions(generator: str, spec: GeneratorSpec) -> list[tuple[str, Key, Fields]]:
    top: Key = ("generators", generator)
    found: list[tuple[str, Key, Fields]] = []

    def add(name: str, key: Key, fields: Fields, **own: str | None) -> None:
        renamed = {"value": "seed"}
        given: Fields = {renamed.get(part, part): (text, (*key, part)) for part, text in own.items() if text}
        found.append((name, key, given | fields))

    at_object = (*top, "object")
    if spec.seed:
        fields = _readings(spec, spec.object, at_object, entry=False)
        if spec.algorithm:
            state = {
                "bytes": f"{spec.object}+{spec.state}",
                "size": str(words.WORDS * spec.word_size),
                "when": "exit",
            }
            fields["state"] = state, at_object
        add(words.hook_name(generator, "seed"), (*top, "seed"), fields, value=spec.seed.value)
    for name, draw in spec.draws.items():
        fields = _readings(spec, spec.object, at_object, entry=True)
        if spec.index == "find" and spec.left is None:
            for label, offset in words.behind_state(spec.state or 0, spec.word_size).items():
                fields |= _twice(label, f"u64({spec.object}+{offset})", at_object)
        add(
            words.hook_name(generator, name),
            (*top, "draws", name),
            fields,
            bound=draw.bound,
            result=draw.result,
        )
    for name, place in spec.objects.items():
        found[0][2][words.address_field(name)] = f"at({place})", (*top, "objects", name)
    for name, owner in spec.owners.items():
        key = (*top, "owners", name)
        add(words.hook_name(generator, name), key, _returns(key), id=owner.id, seed=owner.seed)
    for name, region in spec.regions.items():
        key = (*top, "regions", name)
        add(name, key, _readings(spec, region.object, (*key, "object"), entry=True), id=region.id)
    return found


def _returns(key: Key) -> Fields:
    """Only a hook with an exit field records when its calls end."""
    return {"returned": ({"value": "1", "type": "bool", "when": "exit"}, key)}


def _twice(label: str, value: str, key: Key) -> Fields:
    return {label: (value, key), label + words.AFTER: ({"value": value, "when": "exit"}, key)}


def _readings(spec: GeneratorSpec, address: str | None, key: Key, *, entry: bool) -> Fields:
    """Where the object is, and enough of its state to tell its position."""
    if address is None:
        return _returns(key)
    fields: Fields = {}
    counter = spec.index if isinstance(spec.index, int) else spec.left
    if counter is not None:
        fields |= _twice("counter", f"i32({address}+{counter})", key)
    if spec.state is not None:
        fields |= _twice("mark", f"{'u64' if spec.algorithm else 'u32'}({address}+{spec.state})", key)
        if spec.algorithm:
            fields |= _twice("far", f"u32({address}+{spec.state + spec.word_size * words.FAR})", key)
    kept = {label: each for label, each in fields.items() if entry or label.endswith(words.AFTER)}
    return {"object": (f"{address} as ptr", key), **(kept or _returns(key))}
