"""How the stored runs are listed."""

from collections.abc import Sequence
from pathlib import Path

from twinrun.captures.stored_runs import StoredRun
from twinrun.views.captures import hashes
from twinrun.views.section import Section, Text


def for_terminal(runs: Sequence[StoredRun], store: Path, limit: int) -> list[Section]:
    """Return a line for each run. A table would fold the names, which are there to be copied."""
    if not runs:
        return [Section([Text(f"No run in {store} matches.")])]
    rows = [("capture", "guest", "outputs"), *map(_row, runs[:limit])]
    name_width = max(len(name) for name, _, _ in rows)
    guest_width = max(len(guest) for _, guest, _ in rows)
    heading, *others = (
        f"{name:{name_width}}  {guest:{guest_width}}  {outputs}" for name, guest, outputs in rows
    )
    lines = [Text(heading, strong=True), *map(Text, others)]
    if len(runs) > limit:
        lines.append(Text("There are older ones: use --limit."))
    return [Section(lines)]


def _row(run: StoredRun) -> tuple[str, str, str]:
    if not run.capture:
        return run.folder.name, "", run.faults[0]
    outputs = f"inconclusive: {run.faults[0]}" if run.faults else hashes(run.capture)
    return run.folder.name, run.capture.request.guest, outputs
