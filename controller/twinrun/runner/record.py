"""What a runner reports of one run. The controller decodes it into the same types, as `capture.run`."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from twinrun.runner.job import Digest

_LEFT_OUT_IF_NONE = {"exit_code", "wants_terminal", "lacks", "libraries", "shapes", "unlisted", "unhooked"}


@dataclass(frozen=True)
class PinTally:
    """What became of one rule of a pin."""

    supplied: int
    """How many values the rule was given."""
    used: int
    """How many of those values it handed out."""
    pinned: int
    """How many calls got a value."""
    starved: int
    """How many calls matched after the values had run out."""


@dataclass(frozen=True)
class Recording:
    """The totals that the program's recorder had when the run ended."""

    count: int
    """How many rows the program wrote. Any that the capture lacks were lost."""
    tallies: list[PinTally]


@dataclass(frozen=True)
class Ending:
    """How the run came to an end."""

    how: Literal["exited", "stopped", "crashed", "failed"]
    detail: str
    exit_code: int | None = None
    """Only a program that exited has one."""
    wants_terminal: str | None = None
    """In a run that went wrong without a terminal, what suggests that the program needs one."""
    lacks: str | None = None
    """In a hooked run that went wrong, the user or the group that the program takes on when it runs by itself."""


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """What happened in one run. A field whose default is None is missing from captures of format 1."""

    system: str
    frida: str
    pid: int | None
    started: float
    ended: float
    seconds: float
    step_seconds: list[float]
    ending: Ending
    files_before: dict[str, str | None]
    """The digests of the binary and the watched files. One that could not be read has None."""
    files_after: dict[str, str | None]
    libraries: dict[str, list[str]] | None = None
    """The digests of the libraries that the program was seen to use, by file name."""
    outputs: list[str]
    missing: list[str]
    """The outputs that were not there at the end."""
    stale: list[str]
    """The outputs that are inputs which the run did not rewrite."""
    shapes: dict[str, dict[str, str]] | None = None
    """For each folder of outputs in the capture, the links, empty folders and unusual modes by name."""
    unlisted: dict[str, str] | None = None
    """A short digest of each file that the run wrote in its working directory, and that is no output."""
    recording: Recording | None
    """A run without hooks has none."""
    unhooked: list[str] | None = None
    """Sentences about what ran without hooks in a hooked run."""
    files: dict[str, Digest]
    """Every file of the capture, by its path in it."""

    def as_json(self) -> dict[str, Any]:
        """Return the record as it is sent and stored. The runner has no msgspec to do this."""
        return asdict(self, dict_factory=_without_absent)


def _without_absent(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in fields if value is not None or name not in _LEFT_OUT_IF_NONE}
