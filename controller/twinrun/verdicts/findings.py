"""Stores a finding beside its captures, and finds and opens stored ones."""

import json
import os
import shlex
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from twinrun import __version__
from twinrun.captures.capture import FORMAT
from twinrun.captures.publishable import Aliases, aliases_of, public_finding
from twinrun.captures.store import FINDING_SEAL, Store, StoreError, finding_digest
from twinrun.errors import InternalError, TwinrunError, UsageError
from twinrun.probe.withheld import WITHHELD
from twinrun.verdicts.conclusion import Conclusion, FindingT
from twinrun.wording import capture_name

if TYPE_CHECKING:
    from twinrun.probe.load import Probe

ConclusionT = TypeVar("ConclusionT", bound=Conclusion)

KINDS = ("check", "hunt", "sweep", "match", "trace")
"""The commands that store a finding. Each has a module of its name in `views/`."""
_MAX_BYTES = 256 << 20


class AboutProbe(msgspec.Struct, frozen=True):
    name: str
    description: str


class About(msgspec.Struct, frozen=True):
    """How a finding came about. Only the stored file has this, under the key `about`."""

    twinrun: str
    """The version that made it."""
    time: str
    command: str
    """The command line that would do the same again."""
    arguments: list[str]
    """The words of that command that name the probe and set its variables."""
    probe: AboutProbe


@dataclass(frozen=True)
class FindingFile:
    """A stored finding that has been read, and is not yet decoded."""

    path: Path
    kind: str
    content: dict[str, Any]

    def decode(self, finding_type: type[FindingT]) -> FindingT:
        return msgspec.convert(self.content, finding_type)

    @property
    def about(self) -> About:
        return msgspec.convert(self.content.get("about"), About)

    def folder(self, capture: str) -> Path:
        """Return where a capture is now: beside the finding, wherever the store was when it was written."""
        return self.path.parent / capture_name(capture)

    @property
    def edited(self) -> bool:
        """Whether it is known to have been changed since it was stored. One without a digest is not."""
        return FINDING_SEAL in self.content and self.content[FINDING_SEAL] != finding_digest(self.content)

    def blame(self, error: Exception) -> TwinrunError:
        """Return whose fault it is that this finding could not be presented: the file's, or twinrun's."""
        if FINDING_SEAL not in self.content:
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
    result: ConclusionT,
    store: Store,
    kind: str,
    probe: "Probe",
    *,
    varied: Mapping[str, list[str]] | None = None,
    operands: Sequence[str] = (),
    **options: object,
) -> ConclusionT:
    """Store the result's finding, and return the result with that file's path.

    `varied`, `operands` and `options` are those of the command line that would do the same again.
    """
    aliases = aliases_of(varied or {}, probe.withheld)
    if options.get("guest") in ("local", ["local"], ("local",)):
        del options["guest"]
    if varied:
        options["vary"] = _vary_options(varied, aliases)
    content = result.as_json() | {"about": msgspec.to_builtins(_about(kind, probe, operands, options))}
    try:
        path = store.keep_finding(kind, probe.path.stem, public_finding(content, probe.withheld, aliases))
    except StoreError as error:  # A full disk must not cost the verdict.
        return replace(result, notes=(*result.notes, f"This summary is not stored. {error.cause}"))
    return replace(result, finding=path)


def _vary_options(varied: Mapping[str, list[str]], aliases: Aliases) -> list[str]:
    """Return the argument of each `--vary`, with aliases in place of withheld values."""
    arguments = []
    for name, values in varied.items():
        public_values = [aliases.get((name, value), value) for value in values]
        arguments.append(f"{name}={','.join(public_values)}")
    return arguments


def probe_arguments(probe: "Probe") -> list[str]:
    """Return the words of a command that name the probe and set its variables, without the withheld values."""
    arguments = [near(probe.path)]
    for name, value in probe.variables.items():
        public_value = WITHHELD if name in probe.withheld.variables else value
        arguments += ["--set", f"{name}={public_value}"]
    return arguments


def _about(kind: str, probe: "Probe", operands: Sequence[str], options: Mapping[str, object]) -> About:
    withheld, arguments = probe.withheld, probe_arguments(probe)
    return About(
        twinrun=__version__,
        time=time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime()),
        command=command_line(["twinrun", kind, *arguments, *operands, *_option_words(options)]),
        arguments=arguments,
        probe=AboutProbe(probe.path.name, withheld.from_part("description", probe.spec.description)),
    )


def _option_words(options: Mapping[str, object]) -> list[str]:
    """Spell keyword arguments as options. A list repeats its option, and None or False leaves it out."""
    words = []
    for name, given in options.items():
        option = f"--{name.replace('_', '-')}"
        values = given if isinstance(given, list | tuple) else [given]
        for value in values:
            if value is True:
                words.append(option)
            elif isinstance(value, Path):
                words += [option, near(value)]
            elif value is not None and value is not False:
                words += [option, str(value)]
    return words


def near(path: Path) -> str:
    """Return the path from the current folder if it lies below that, so that a report names nobody's home."""
    whole = path.absolute()
    return str(whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else path)


def command_line(words: Sequence[str]) -> str:
    """Join the words into a command, quoted for this system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def newest(store: Path) -> Path:
    """Return the path of the store's newest finding."""
    found = _newest_first(store)
    if not found:
        raise UsageError(
            f"{store} holds no finding.",
            "Run `twinrun check`, `hunt`, `sweep`, `match` or `trace` first, or name the store with --captures.",
        )
    return found[0]


def newest_with(capture: Path) -> Path:
    """Return the path of the newest finding that lies beside this capture and names it."""
    folder = capture.resolve()
    # In a finding, the capture's name is the end of a JSON string, so the opening quote is left off.
    mention = json.dumps(folder.name)[1:].encode()
    for path in _newest_first(folder.parent):
        if mention in path.read_bytes():
            return path
    raise UsageError(
        f"{capture} belongs to no stored check, hunt, sweep, match or trace.",
        "Look at one run with `twinrun show`.",
    )


def _newest_first(store: Path) -> list[Path]:
    return sorted((path for kind in KINDS for path in store.glob(f"*.{kind}.json")), reverse=True)


def open_finding(path: Path) -> FindingFile:
    """Read a stored finding. Raise UsageError if the file is none, or is too new for this version."""
    fix = "Name a file in the store that ends in .check.json, .hunt.json, .sweep.json, .match.json or .trace.json."
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        raise UsageError(f"{path} is not a finding.", fix)
    try:
        # A sweep's outcome may be NaN, which the json module reads and msgspec's parser refuses.
        content = json.loads(path.read_bytes())
        kind = content["kind"]
        is_newer = content["format"] > FORMAT
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", fix) from None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise UsageError(f"{path} is not a finding, or it is damaged.", fix) from None
    if is_newer or kind not in KINDS:
        raise UsageError(f"{path} is a finding of an unknown sort.", "Open it with a newer twinrun.")
    return FindingFile(path, kind, content)
