"""Compares two captures, two files, or a capture and an engine's trace, as `twinrun diff` does."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twinrun.compare.files import Difference, compare_files
from twinrun.errors import UsageError
from twinrun.jsonable import Jsonable
from twinrun.wording import count

if TYPE_CHECKING:
    from twinrun.captures.capture import Capture
    from twinrun.compare.captures import Comparison
    from twinrun.compare.score import Score
    from twinrun.departures.result import TraceComparison
    from twinrun.departures.sites import GivenSites

_TRACE_SUFFIXES = (".jsonl", ".ndjson")


@dataclass(frozen=True)
class DiffResult(Jsonable):
    """Whether two captures or two files are equal, and where they differ."""

    equal: bool
    differences: tuple[Difference, ...]
    notes: tuple[str, ...]
    faults: tuple[str, ...] = ()
    """Why captures in which nothing differs still cannot be called equal."""
    details: dict[str, Any] = field(default_factory=dict)
    """How much of two captures was compared, masked and left out. It is empty for files."""
    score: "Score | None" = None
    """How far the second file has come from the input, if that was named."""
    trace: "TraceComparison | None" = None
    """How an engine's trace compared with a capture, in full."""

    @property
    def partial(self) -> bool:
        """Whether something that was recorded, or could have been, was left out of the comparison."""
        walks = self.details.get("walks", {})
        return bool(
            self.details.get("not_compared")
            or self.details.get("left_out")
            or walks.get("left_out")
            or walks.get("masked_bytes")
        )

    @property
    def exit_status(self) -> int:
        """The status is 0 if they are equal, 1 if they differ, and 3 if only faults keep them from being equal."""
        if self.equal:
            return 0
        return 3 if self.faults and not self.differences else 1

    def json_form(self) -> dict[str, Any]:
        """Return the fields, with the keys of `details` beside the others."""
        score = {"score": self.score.as_json()} if self.score else {}
        return {
            **self.details,
            **score,
            "equal": self.equal,
            "differences": self.differences,
            "notes": self.notes,
            "faults": self.faults,
        }


def diff(
    a: Path | str,
    b: Path | str,
    *,
    mask: Path | str | None = None,
    layouts: Path | str | None = None,
    start: Path | str | None = None,
    copied: Sequence[str] = (),
    sites: "GivenSites | None" = None,
    hooks: Sequence[str] = (),
) -> DiffResult:
    """Compare two captures, two files, or a capture and an engine's trace.

    `mask` and `layouts` are files, and apply to the walks of two captures. `start` is the input from which two files
    were made, and asks for a score, in which the leaves under the `copied` paths are counted apart. For a trace,
    `sites` gives the original's callers for the engine's site names, and `hooks` are the hooks to compare.
    """
    a, b = Path(a), Path(b)
    if copied and not start:
        raise UsageError("Copied leaves are counted apart in a score.", "Name the input with --from.")
    if start and (a.is_dir() or b.is_dir()):
        raise UsageError("A score is of files, and not of captures.", "Name the original's output and yours.")
    if a.is_dir() and b.suffix.lower() in _TRACE_SUFFIXES and not b.is_dir():
        if mask:
            raise UsageError("A mask applies to two captures.", "Leave what is noise out of the trace.")
        return _diff_trace(a, b, layouts, sites, hooks)
    if sites or hooks:
        raise UsageError("Sites and hooks apply to a trace.", "Name a capture, and then a .jsonl file.")
    if a.is_dir() and b.is_dir():
        return _diff_captures(a, b, mask, layouts)
    if (a.is_dir() and b.exists()) or (b.is_dir() and a.exists()):
        raise UsageError(
            f"One of {a} and {b} is a folder and the other a file.",
            "Name two captures, two files, or a capture and then an engine's trace, as a .jsonl file.",
        )
    for path in (a, b):
        if not path.exists():
            raise UsageError(f"There is no {path}.", "Name two captures, or two files.")
    if mask or layouts:
        raise UsageError("A mask or layouts apply to captures, and these are files.", "Name two captures.")
    if not start:
        return _diff_files(a, b)
    from twinrun.compare.score import score_files

    return replace(_diff_files(a, b), score=score_files(a, b, Path(start), copied))


def _diff_files(a: Path, b: Path) -> DiffResult:
    found = compare_files(a, b)
    notes = list(found.notes)
    if unlisted := found.total - len(found.differences):
        notes.append(f"{unlisted} more are not listed.")
    return DiffResult(found.equal, found.differences, tuple(notes))


def _diff_trace(
    folder: Path, file: Path, layouts: Path | str | None, sites: "GivenSites | None", hooks: Sequence[str]
) -> DiffResult:
    """Verify a capture and compare a trace with it. A fault in the capture keeps them from being equal."""
    from twinrun.captures.faults import faults
    from twinrun.captures.opening import opened
    from twinrun.departures.compare_trace import compare_trace

    capture = opened(folder, layouts, verified=True)
    found = compare_trace(capture, file, sites, hooks)
    unsound = (*(f"In {folder.name}, {fault}." for fault in faults(capture)), *found.faults)
    details = {
        "first_divergence": found.first,
        "parts": found.parts,
        "sites": found.sites,
        "events_compared": found.events_compared,
        "not_compared": found.not_compared,
    }
    notes = (*found.first.lines, *found.notes) if found.first else found.notes
    return DiffResult(found.equal and not unsound, found.differences, notes, unsound, details, trace=found)


def _diff_captures(a: Path, b: Path, mask: Path | str | None, layouts: Path | str | None) -> DiffResult:
    """Verify two captures and compare them. A fault in either keeps them from being equal."""
    # Two files need none of these, and start-up counts in their budget.
    from concurrent.futures import ThreadPoolExecutor

    from twinrun.captures.faults import faults
    from twinrun.captures.opening import opened
    from twinrun.compare.captures import what_was_left_out
    from twinrun.compare.shapes import same_outputs

    with ThreadPoolExecutor(2) as pool:  # Hashing releases the GIL.
        runs = list(pool.map(lambda folder: opened(folder, layouts, verified=True), (a, b)))
    parts = [*_compare(runs[0], runs[1], mask), *what_was_left_out(*runs)]
    differences = tuple(difference for part in parts for difference in part.differences)
    notes = [note for part in parts for note in part.notes]
    if differences and runs[0].outputs and same_outputs(*runs):
        notes.append(f"The outputs are equal: {count(len(runs[0].outputs), 'file')}.")
    unsound = (
        *(f"In {run.folder.name}, {fault}." for run in runs for fault in faults(run)),
        *(fault for part in parts for fault in part.faults),
    )
    return DiffResult(
        not differences and not unsound,
        differences,
        tuple(notes),
        unsound,
        {key: value for part in parts for key, value in part.details.items()},
    )


def _compare(a: "Capture", b: "Capture", mask: Path | str | None) -> list["Comparison"]:
    """Compare the walks if there are any, and then the events and the outputs."""
    from twinrun.captures.opening import same_layouts
    from twinrun.compare.captures import Comparison, compare_events, compare_outputs
    from twinrun.structures.walk_settings import walk_fields

    if not (mask or walk_fields(a) or walk_fields(b)):
        return [compare_events(a, b), compare_outputs(a, b)]
    from twinrun.structures.compare_walks import compare_walks
    from twinrun.structures.masks import read_mask, recorded_mask

    alike = same_layouts(b, a)
    walks = compare_walks(a, alike, read_mask(mask) if mask else recorded_mask(a) or None)
    parts = [walks]
    if alike != b and walks.details["walks"]["compared"]:
        note = f"The captures have different layouts. Both were read with those of {a.folder.name}."
        parts.append(Comparison((), (note,)))
    return [*parts, compare_events(a, b), compare_outputs(a, b)]
