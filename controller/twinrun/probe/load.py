"""Reads a probe: its includes, its site file and its variables."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twinrun import yamlfile
from twinrun.errors import UsageError, suggest
from twinrun.probe.generators.hooks import generator_hooks, refuse_overrides
from twinrun.probe.schema import ProbeSpec, WorkloadSpec
from twinrun.probe.variables import is_unknown, substitute
from twinrun.probe.withheld import NOTHING, Withheld
from twinrun.yamlfile import Document, Key

_MAX_FILES = 64


@dataclass(frozen=True, eq=False)
class Probe:
    """A validated probe, with where each part of it was written."""

    path: Path
    spec: ProbeSpec
    document: Document
    sources: dict[Path, str]
    """The SHA-256 of each file that it was read from."""
    variables: dict[str, str]
    """The variables that the caller set."""
    withheld: Withheld = NOTHING

    def error(self, key: Key, cause: object, fix: str = "Correct it and run again.") -> UsageError:
        """Return an error that points at the line of `key`, and repeats no withheld value."""
        return UsageError(f"{self.document.where(*key)}: {self.withheld.from_prose(str(cause))}", fix)

    def file(self, key: Key, name: str) -> Path:
        """Resolve a path that is written at `key`. It counts from the file that has that key."""
        return _beside(self.document, key, name)


def load_probe(path: Path | str, variables: Mapping[str, str] | None = None) -> Probe:
    """Read a probe with its includes, site file and variables, add its generators' hooks, and validate it."""
    path, given = Path(path), {name: str(value) for name, value in (variables or {}).items()}
    sources: dict[Path, str] = {}
    document, withheld = _assemble(path, given, sources)
    if document.data.get("generators"):
        document = _with_generator_hooks(document)
    if isinstance(document.data.get("control"), dict):
        document = _with_whole_control(document)
    probe = Probe(path, document.validate(_schema_for(document)), document, sources, given, withheld)
    _check_tick(probe)
    return probe


def _check_tick(probe: Probe) -> None:
    """Raise an error unless the tick is one of the hooks, and no field has the name that events then get."""
    tick, hooks = probe.spec.tick, probe.spec.hooks
    if tick is None:
        return
    if tick not in hooks:
        raise probe.error(("tick",), f"there is no hook {tick!r} to be the tick.", suggest(tick, list(hooks)))
    for name, hook in hooks.items():
        if "tick" in hook.fields or "tick" in (hook.from_script or {}):
            cause = f"{name} has a field `tick`, and with the key `tick` every event has one of its own."
            raise probe.error(("hooks", name), cause, "Give the field another name.")


def _schema_for(document: Document) -> type[ProbeSpec]:
    """Return the schema to validate with. Only a probe that has other keys than twinrun's own needs the games."""
    known = {field.alias or name for name, field in ProbeSpec.model_fields.items()}
    if known.issuperset(document.data):
        return ProbeSpec
    from twinrun.probe.game_keys import ProbeWithGameKeys

    return ProbeWithGameKeys


def read_document(path: Path | str, variables: Mapping[str, str] | None = None) -> Document:
    """Return a file with its includes, its site file and its variables, not yet validated."""
    document, _ = _assemble(Path(path), dict(variables or {}), {})
    return document


def _assemble(path: Path, given: dict[str, str], sources: dict[Path, str]) -> tuple[Document, Withheld]:
    """Merge a file with its includes and its site file, and substitute its variables.

    The hash of each file that is read is added to `sources`.
    """
    already_read: dict[Path, Document] = {}
    document = _read(path, sources, already_read, ())
    site, from_outside = None, set(given)
    if name := document.data.pop("site", None):
        site = _beside(document, ("site",), str(name))
        if site.exists():
            own = _read(site, sources, already_read, ())
            document = _merge(document, own)
            if isinstance(own.data.get("vars"), dict):
                from_outside.update(own.data["vars"])
    document, uses = substitute(document, given, site)
    return document, Withheld.among(uses, from_outside)


def _with_whole_control(document: Document) -> Document:
    """Fill in the keys that the control leaves out from the main workload, with the lines that they come from."""
    control = document.data["control"]
    shared = {key: value for key, value in document.data.items() if key in WorkloadSpec.model_fields}
    lines: dict[Key, str] = {}
    for key, line in document.lines.items():
        if key and key[0] not in control:
            lines["control", *key] = line
    return Document(document.data | {"control": shared | control}, lines | document.lines)


def _with_generator_hooks(document: Document) -> Document:
    """Add the hooks that the generators stand for.

    A hook that the probe writes under a generated hook's name adds to that one, as a pin on the seed does.
    """
    generated, own = generator_hooks(document), document.data.get("hooks") or {}
    if not isinstance(own, dict):
        return document
    own = {name: {"at": hook} if isinstance(hook, str) else hook for name, hook in own.items()}
    refuse_overrides(generated, Document({"hooks": own}, document.lines))
    merged = _merge(generated, Document({"hooks": own}, document.lines))
    # Hooks at one place run in order, so the generated ones come last and see what the others pinned.
    alone = {name: hook for name, hook in own.items() if name not in generated.data["hooks"]}
    return Document(document.data | {"hooks": alone | merged.data["hooks"]}, merged.lines)


def _beside(document: Document, key: Key, name: str) -> Path:
    """Resolve a path from the folder of the file in which `key` is written."""
    return Path(document.where(*key).rpartition(":")[0]).parent / Path(name.replace("\\", "/")).expanduser()


def _read(
    path: Path, sources: dict[Path, str], already_read: dict[Path, Document], above: tuple[Path, ...]
) -> Document:
    """Return a file merged with its includes. One that several files include is read only once."""
    if path.resolve() in above or len(sources) > _MAX_FILES:
        raise UsageError(
            f"{path} includes itself, or over {_MAX_FILES} files.", "Remove one of the includes."
        )
    own = yamlfile.read(path)
    if not isinstance(own.data, dict):
        raise UsageError(
            f"{path} is not a probe.", "A probe has keys, such as `command: [program, argument]`."
        )
    sources[path] = hashlib.sha256(path.read_bytes()).hexdigest()
    names = own.data.pop("include", None) or []
    result = Document({}, {})
    for index, name in enumerate(names if isinstance(names, list) else [names]):
        other = _beside(own, ("include",), str(name))
        if not other.is_file():
            raise UsageError(
                f"{own.where('include', index)}: there is no file {other}.", "Correct the include."
            )
        if other not in already_read:
            already_read[other] = _read(other, sources, already_read, (*above, path.resolve()))
        result = _merge(result, already_read[other])
    return _merge(result, own)


def _merge(under: Document, over: Document) -> Document:
    """Lay one document over another."""
    return Document(_merge_values(under.data, over.data), under.lines | over.lines)


def _merge_values(under: Any, over: Any) -> Any:
    """Merge mappings key by key. Any other value replaces what was there, and a key with no value changes nothing."""
    if over is None:
        return under
    if isinstance(under, dict) and isinstance(over, dict) and not is_unknown(under):
        return under | {key: _merge_values(under.get(key), value) for key, value in over.items()}
    return over
