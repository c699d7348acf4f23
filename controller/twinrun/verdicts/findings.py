"""A finding: the JSON of a check, a hunt or a sweep, stored beside its captures."""

import json
import os
import shlex
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from twinrun import __version__
from twinrun.captures.capture import FORMAT
from twinrun.captures.publishable import aliases_of, public_finding
from twinrun.captures.store import FINDING_SEAL, Store, StoreError, finding_digest
from twinrun.errors import InternalError, TwinrunError, UsageError
from twinrun.probe.withheld import WITHHELD
from twinrun.wording import capture_name

if TYPE_CHECKING:
    from twinrun.probe.load import Probe
    from twinrun.verdicts.conclusion import Conclusion

C = TypeVar("C", bound="Conclusion")

KINDS = ("check", "hunt", "sweep")
_MAX_BYTES = 256 << 20


@dataclass(frozen=True)
class Finding:
    path: Path
    data: dict[str, Any]

    def folder(self, capture: str) -> Path:
        """Where a capture is now: beside the finding, wherever the store was when it was written."""
        return self.path.parent / capture_name(capture)

    @property
    def edited(self) -> bool:
        """Whether it is known to have been changed since it was stored. One without a digest is not."""
        return FINDING_SEAL in self.data and self.data[FINDING_SEAL] != finding_digest(self.data)

    def blame(self, error: Exception) -> TwinrunError:
        """Return whose fault it is that this finding could not be presented: the file's, or twinrun's."""
        if FINDING_SEAL not in self.data:
            return UsageError(
                f"The finding {self.path} cannot be read ({error!r}). It is too old to have a digest, so either it is"
                " damaged or this is a bug in twinrun.",
                "Run again for a new finding. If nobody has changed this one, please report it.",
            )
        if not self.edited:
            return InternalError.of(error)
        return UsageError(
            f"The finding {self.path} is damaged: it has been changed since it was stored.",
            "Restore it from a copy, or run again.",
        )


def keep(
    result: C,
    store: Store,
    kind: str,
    probe: "Probe",
    *,
    varied: Mapping[str, list[str]] | None = None,
    **options: object,
) -> C:
    """The result, with its `finding`. `options` are those of the command line that would do the same again."""
    if options.get("guest") in ("local", ["local"], ("local",)):
        del options["guest"]
    withheld = probe.withheld
    aliases = aliases_of(varied or {}, withheld)
    settings = [
        f"{name}={WITHHELD if name in withheld.variables else value}"
        for name, value in probe.variables.items()
    ]
    if varied:
        options["vary"] = [
            f"{name}={','.join(aliases.get((name, value), value) for value in values)}"
            for name, values in varied.items()
        ]
    arguments = [near(probe.path), *_flags({"set": settings})]
    about = {
        "twinrun": __version__,
        "time": time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime()),
        "command": command_line(["twinrun", kind, *arguments, *_flags(options)]),
        "arguments": arguments,
        "probe": {
            "name": probe.path.name,
            "description": withheld.from_part("description", probe.spec.description),
        },
    }
    content = public_finding({**result.as_json(), "about": about}, withheld, aliases)
    try:
        finding = store.keep_finding(kind, probe.path.stem, content)
    except StoreError as error:  # A full disk must not cost the verdict.
        return replace(result, notes=(*result.notes, f"This summary is not stored. {error.cause}"))
    return replace(result, finding=finding)


def near(path: Path) -> str:
    """From the current folder where it lies below it, so that a report names nobody's home."""
    whole = path.absolute()
    return str(whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else path)


def command_line(words: Sequence[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _flags(options: dict[str, object]) -> Iterator[str]:
    for name, given in options.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is not None and value is not False:
                yield f"--{name.replace('_', '-')}"
                if value is not True:
                    yield near(value) if isinstance(value, Path) else str(value)


def newest(store: Path) -> Path:
    found = _newest_first(store)
    if not found:
        raise UsageError(
            f"{store} holds no finding.",
            "Run `twinrun check`, `hunt` or `sweep` first, or name the store with --captures.",
        )
    return found[0]


def newest_with(capture: Path) -> Path:
    """The newest finding beside a capture that names it."""
    folder = capture.resolve()
    for path in _newest_first(folder.parent):
        if json.dumps(folder.name)[1:].encode() in path.read_bytes():
            return path
    raise UsageError(
        f"{capture} belongs to no stored check, hunt or sweep.", "Look at one run with `twinrun show`."
    )


def _newest_first(store: Path) -> list[Path]:
    return sorted((path for kind in KINDS for path in store.glob(f"*.{kind}.json")), reverse=True)


def open_finding(path: Path) -> Finding:
    fix = "Name a file in the store that ends in .check.json, .hunt.json or .sweep.json."
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        raise UsageError(f"{path} is not a finding.", fix)
    try:
        data = json.loads(path.read_bytes())
        kind, newer = data["kind"], data["format"] > FORMAT
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", fix) from None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise UsageError(f"{path} is not a finding, or it is damaged.", fix) from None
    if newer or kind not in KINDS:
        raise UsageError(f"{path} is a finding of an unknown sort.", "Open it with a newer twinrun.")
    return Finding(path, data)
