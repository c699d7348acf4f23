"""Two captures, or two files."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from twinrun.compare.files import Difference, compare_files
from twinrun.errors import UsageError


@dataclass(frozen=True)
class DiffResult:
    equal: bool
    differences: tuple[Difference, ...]
    notes: tuple[str, ...]
    faults: tuple[str, ...] = ()
    """Why captures in which nothing differs still cannot be called equal."""

    @property
    def exit_status(self) -> int:
        return 0 if self.equal else 3 if self.faults and not self.differences else 1

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def diff(a: Path | str, b: Path | str) -> DiffResult:
    a, b = Path(a), Path(b)
    if a.is_dir() and b.is_dir():
        return _captures(a, b)
    if (a.is_dir() and b.exists()) or (b.is_dir() and a.exists()):
        raise UsageError(
            f"One of {a} and {b} is a folder and the other a file.", "Name two captures, or two files."
        )
    for path in (a, b):
        if not path.exists():
            raise UsageError(f"There is no {path}.", "Name two captures, or two files.")
    found = compare_files(a, b)
    unlisted = found.total - len(found.differences)
    return DiffResult(
        found.equal, found.differences, found.notes + (f"{unlisted} more are not listed.",) * bool(unlisted)
    )


def _captures(a: Path, b: Path) -> DiffResult:
    # Two files need none of these, and start-up counts in their budget.
    from twinrun.captures.capture import damaged, open_capture
    from twinrun.captures.verify import verify
    from twinrun.compare.captures import compare_events, compare_outputs
    from twinrun.verdicts.faults import faults

    left, right = open_capture(a), open_capture(b)
    for folder in (a, b):
        if problems := verify(folder):
            raise damaged(folder, "; ".join(problems))
    parts = compare_events(left, right), compare_outputs(left, right)
    differences = tuple(difference for part in parts for difference in part.differences)
    unsound = tuple(f"In {each.folder.name}, {fault}." for each in (left, right) for fault in faults(each))
    return DiffResult(
        not differences and not unsound,
        differences,
        tuple(note for part in parts for note in part.notes),
        unsound,
    )
