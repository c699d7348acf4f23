"""Finds what the newest stored check says of the original under the probe's pins."""

from pathlib import Path

import msgspec

from twinrun.captures.capture import Capture, open_capture
from twinrun.checking.finding import CheckFinding
from twinrun.checking.recheck import refute_check
from twinrun.errors import UsageError
from twinrun.matching.finding import StoredCheck
from twinrun.matching.stored import ProbeRuns
from twinrun.verdicts.evidence import run_of
from twinrun.verdicts.findings import open_finding


def newest_check(runs: ProbeRuns, sample: Capture, store: Path) -> StoredCheck | None:
    """Return the newest check that reached a verdict on this probe, with the sample's binary and watched files."""
    paths = [*store.glob("*.check.json"), *store.glob("*.hunt.json")]
    for path in sorted(paths, reverse=True):
        try:
            check = _check_in(path, runs, sample)
        except (UsageError, msgspec.ValidationError):
            continue  # A finding that is damaged, or has lost a capture, vouches for nothing.
        if check:
            return check
    return None


def _check_in(path: Path, runs: ProbeRuns, sample: Capture) -> StoredCheck | None:
    """Return the verdict of a stored check, or of the one that ended a hunt, if its captures bear it out."""
    stored = open_finding(path)
    content = stored.content.get("check") if stored.kind == "hunt" else stored.content
    if stored.edited or not content:
        return None
    finding = msgspec.convert(content, CheckFinding)
    hooked_first = sorted(
        finding.runs, key=lambda run: (run.role != "main", run.arm != "pin", run.arm != "log")
    )
    if finding.verdict == "inconclusive" or not hooked_first:
        return None
    telling = open_capture(stored.folder(hooked_first[0].capture))
    if runs.misfit(telling) or telling.run.files_before != sample.run.files_before:
        return None
    if runs.as_read_now(telling).request.workload != telling.request.workload:
        return None  # It compared other things than the match does.
    captures = [open_capture(stored.folder(name)) for name in finding.captures]
    if refute_check(finding.verdict, list(map(run_of, captures)), whole=not finding.refuted_by):
        return None
    return StoredCheck(finding.verdict, path.name, pinned=telling.arm == "pin")
