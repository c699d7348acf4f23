"""The draw ledger of a capture."""

from dataclasses import replace

from twinrun.captures.capture import Capture
from twinrun.captures.faults import faults
from twinrun.captures.log import EventLog
from twinrun.captures.opening import CaptureOrPath, opened
from twinrun.errors import UsageError
from twinrun.generators.calls import declared
from twinrun.generators.closing import make_ledger
from twinrun.generators.result import Ledger


def has_ledger(capture: Capture) -> bool:
    return bool(declared(capture))


def ledger(capture: CaptureOrPath) -> Ledger:
    """Return where the words of each generator object went. A folder is checked against its hashes first."""
    if not isinstance(capture, Capture):
        capture = opened(capture, verified=True)
    if not (generators := declared(capture)):
        if capture.arm == "bare":
            raise UsageError(
                f"{capture.folder} is a bare run, which records no draws.", "Name a logged or pinned one."
            )
        raise UsageError(
            f"The probe of {capture.folder} declares no generator.",
            "Add `generators:` to it, as docs/generators.md shows, and run it again.",
        )
    found = make_ledger(EventLog(capture), generators)
    unsound = tuple(f"The run is unsound: {fault}." for fault in faults(capture))
    return replace(found, faults=unsound + found.faults)
