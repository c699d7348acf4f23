"""One capture: a folder that describes itself. docs/captures.md has the format."""

import hashlib
import json
import os
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from twinrun.captures.concealed import with_digests_back
from twinrun.captures.request import Request
from twinrun.errors import UsageError
from twinrun.runner import digests
from twinrun.runner.job import PRIVATE, ROW_HEADER, Arm, Digest
from twinrun.runner.record import PinTally, RunRecord
from twinrun.runner.rules import Rule

FORMAT = 2
"""The version of the captures and findings that this release writes. It reads all earlier ones."""
MANIFEST = "manifest.json"
SEAL = "manifest.sha256"
INCOMPLETE = "INCOMPLETE"
_FOLDERS = ("outputs", "events", "screenshots", "decoded", PRIVATE)

_SIGNS = ((MANIFEST, SEAL), (INCOMPLETE, ".gitattributes"))
"""The files by which a folder is known as a finished capture, and as an unfinished one."""


class RuleTally(NamedTuple):
    """One rule of a hook's pin, with what became of it in the run."""

    hook: str
    number: int
    """The rule's position among that hook's rules."""
    rule: Rule
    tally: PinTally


def member(folder: Path, name: str) -> Path:
    """Return the path of a capture's file. Raise ValueError for a name that no capture can have."""
    return folder.joinpath(*_parts(name))


@lru_cache(1 << 10)
def _parts(name: str) -> tuple[str, ...]:
    """Split a file's name into its parts. It comes from a guest or a manifest, and must not lead out of the folder."""
    parts = name.split("/")
    if len(parts) < 2 or parts[0] not in _FOLDERS or not all(map(_is_plain_name, parts)):
        raise ValueError(f"{name!r} cannot be a file of a capture")
    return tuple(parts)


def _is_plain_name(part: str) -> bool:
    """Return whether this names one entry of a folder on this system, where a backslash or a drive may be special."""
    if part in ("", ".", "..") or "\0" in part:
        return False
    return Path(part).parts == (part,) and not Path(part).drive


@dataclass(frozen=True)
class Capture:
    """The record of one finished run. Get one from `open_capture`."""

    folder: Path
    manifest: dict[str, Any]
    """The manifest as JSON, for users and for `show --json`. twinrun itself reads `request` and `run`."""
    checked: set[tuple[Path, str]] = field(default_factory=set, compare=False, repr=False, kw_only=True)
    """The files that have been found to have their SHA-256. Views of one capture share it, so none is hashed twice."""

    def file(self, name: str) -> Path:
        """Return the path of a file of this capture, after checking it against its hash.

        Everything that reads a capture's files gets their paths here.
        """
        if problem := self.file_problem(name):
            raise damaged(self.folder, problem)
        return member(self.folder, name)

    def file_problem(self, name: str) -> str | None:
        """Return what is wrong with one file, or None if it is as the run left it."""
        path, wanted = member(self.folder, name), self.run.files.get(name)
        if wanted and (path, wanted["sha256"]) in self.checked:
            return None
        if not path.is_file():
            return f"{name} is missing"
        if wanted is None:
            return f"{name} has been added"
        try:
            if digests.digest(path) != wanted:
                return f"{name} has been changed"
        except OSError as error:
            return f"{name} cannot be read ({error.strerror})"
        self.checked.add((path, wanted["sha256"]))
        return None

    def file_problems(self) -> list[str]:
        """Return what is wrong with the files that the manifest lists. A shared capture may lack the private ones."""
        names = (
            name
            for name in self.run.files
            if not name.startswith(f"{PRIVATE}/") or member(self.folder, name).exists()
        )
        return [problem for name in names if (problem := self.file_problem(name))]

    @cached_property
    def request(self) -> Request:
        """What was asked of the run."""
        return msgspec.convert(self.manifest, Request)

    @cached_property
    def run(self) -> RunRecord:
        """What the runner reported."""
        return msgspec.convert(self.manifest["run"], RunRecord)

    @property
    def fingerprint(self) -> str:
        """A digest of the request's `setup`, the binary and the watched files. Runs that share it should agree."""
        return str(self.manifest["fingerprint"])

    def declaring(self, declares: dict[str, Any]) -> Self:
        """Return the capture as it would read if its probe had declared these layouts, generators and so on."""
        return replace(
            self, manifest=self.manifest | {"probe": self.manifest["probe"] | {"declares": declares}}
        )

    @property
    def arm(self) -> Arm:
        return self.request.arm

    @property
    def generators(self) -> dict[str, Any]:
        """The generators that the run recorded, as its probe declared them. A run without hooks recorded none."""
        return self.request.probe.declares.get("generators", {}) if self.calls else {}

    @cached_property
    def outputs(self) -> dict[str, Digest]:
        """The SHA-256 and size of each output, by name."""
        return {name: self.run.files[f"outputs/{name}"] for name in self.run.outputs}

    def output(self, name: str) -> Path:
        """Return the path of an output, after checking it against its hash."""
        if name not in self.outputs:
            raise UsageError(
                f"{self.folder} has no output {name!r}.", f"Its outputs: {', '.join(self.outputs)}."
            )
        return self.file(self._outputs_folder + name)

    @property
    def _outputs_folder(self) -> str:
        return "outputs/"

    @cached_property
    def shapes(self) -> dict[str, str] | None:
        """The outputs' links, empty folders and unusual modes, in words and by name. Format 1 has none."""
        if self.run.shapes is None:
            return None
        return dict(self.run.shapes.get(self._outputs_folder.removesuffix("/"), {}))

    @cached_property
    def contents(self) -> str:
        """One digest of the names and bytes of all the output files."""
        listing = sorted((name, digest["sha256"]) for name, digest in self.outputs.items())
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()

    @cached_property
    def result(self) -> str:
        """One digest of all the outputs, with their shapes. For plain files it is `contents`."""
        if not self.shapes:
            return self.contents
        return hashlib.sha256(json.dumps([self.contents, self.shapes], sort_keys=True).encode()).hexdigest()

    def rows(self, ring: int) -> int:
        """Return how many rows one of the instrument's rings has in this capture."""
        assert self.request.instrument
        found = self.request.instrument["rings"][ring]
        return self.run.files[f"events/{found['file']}"]["size"] // found["unit"]

    @cached_property
    def calls(self) -> dict[str, int]:
        """How often each hook fired."""
        instrument = self.request.instrument
        if not instrument:
            return {}
        return {hook["name"]: self.rows(hook["entry"]["ring"]) for hook in instrument["hooks"]}

    @property
    def tallies(self) -> list[RuleTally]:
        """What became of each rule of each pin."""
        instrument, recording = self.request.instrument, self.run.recording
        if not instrument or not recording:
            return []
        rules = [
            (hook["name"], number, rule)
            for hook in instrument["hooks"]
            if hook["pin"]
            for number, rule in enumerate(hook["pin"]["rules"])
        ]
        return [RuleTally(*rule, tally) for rule, tally in zip(rules, recording.tallies, strict=True)]

    @property
    def lost_events(self) -> int:
        """How many rows the program wrote that the capture lacks."""
        instrument, recording = self.request.instrument, self.run.recording
        if not instrument or not recording:
            return 0
        rings = [index for index, ring in enumerate(instrument["rings"]) if ring["unit"] >= ROW_HEADER]
        return recording.count - sum(map(self.rows, rings))


def open_capture(folder: Path | str) -> Capture:
    """Open a capture, and check its manifest. Each other file is checked when it is first read."""
    folder = Path(folder)
    if (folder / INCOMPLETE).exists():
        raise UsageError(
            f"{folder} is incomplete: its run never finished.", "Use another capture, or run again."
        )
    try:
        content, seal = (folder / MANIFEST).read_bytes(), (folder / SEAL).read_bytes()
    except OSError as error:
        raise UsageError(
            f"{folder} is not a capture: cannot read {Path(error.filename).name} ({error.strerror}).",
            "Name one of the folders that `run` and `check` print.",
        ) from None
    if hashlib.sha256(content).hexdigest().encode() != seal[:64]:
        raise damaged(folder, f"{MANIFEST} has been changed")
    try:
        capture = Capture(folder, json.loads(content))
        if capture.manifest["format"] > FORMAT:
            raise UsageError(
                f"{folder} has format {capture.manifest['format']}.", "Open it with a newer twinrun."
            )
        capture = Capture(folder, with_digests_back(capture.manifest, folder))
        _read_whole_manifest(capture)
    except (
        msgspec.ValidationError,
        ValueError,
        LookupError,
        TypeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise damaged(folder, f"{MANIFEST} is malformed ({error})") from None
    return capture


def _read_whole_manifest(capture: Capture) -> None:
    """Work out all that follows from the manifest, so that a malformed one fails here and not in some later reader."""
    for name in capture.run.files:
        _parts(name)
    _ = capture.result, capture.calls, capture.lost_events, capture.tallies


def refuse_inside_capture(path: Path) -> None:
    """Raise an error if writing at `path` would change a capture, whether finished or still being taken."""
    target = Path(os.path.realpath(path))
    for folder in (target, *target.parents):
        # Unlike Path.exists, this does not raise in a folder that may not be searched.
        if any(all(os.path.lexists(folder / name) for name in signs) for signs in _SIGNS):
            raise UsageError(
                f"{path} lies in a capture, which never changes.", f"Name a place outside {folder}."
            )


def damaged(folder: Path, cause: str) -> UsageError:
    """Return the error for a capture that is not as its run left it."""
    return UsageError(f"The capture {folder} is damaged: {cause}.", "Restore it from a copy, or run again.")
