"""A run's *result* is all that is compared of it: its files without what is left out, and events that are outputs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from twinrun.captures.capture import Capture
from twinrun.captures.faults import faults
from twinrun.captures.left_out import kept_result, left_out_notes
from twinrun.structures.walk_settings import walk_fields
from twinrun.wording import count

if TYPE_CHECKING:  # These need NumPy, which a run that compares only files starts without.
    from twinrun.compare.captures import Comparison
    from twinrun.diffing.event_digest import EventDigest

NOT_CLEARED = "Only hooked runs have events, so the hooks themselves may have changed them."
_JOINT = "+"


def event_digest(capture: Capture) -> "EventDigest | None":
    """Return the digest of the events that are this run's output, or None if none are or the run had no hooks."""
    output = capture.request.workload.events
    if not output or not capture.run.recording:
        return None
    from twinrun.diffing.event_digest import digest_events

    return digest_events(capture, output["hooks"])


def result_faults(capture: Capture) -> list[str]:
    """Return what makes a run unsound, or else what keeps the events that are its output from being whole."""
    if found := faults(capture):
        return found
    events = event_digest(capture)
    return list(events.faults) if events else []


def result_of(capture: Capture) -> str:
    """Return a digest of the run's result. That of its events follows that of its files, where it has any."""
    events = event_digest(capture)
    return f"{kept_result(capture)}{_JOINT}{events.sha256}" if events else kept_result(capture)


def files_part(result: str) -> str:
    """Return the part of a result that a run without hooks has too."""
    return result.partition(_JOINT)[0]


def events_part(result: str) -> str:
    """Return the digest of a result's events, which is empty if it has none."""
    return result.partition(_JOINT)[2]


def compare_results(a: Capture, b: Capture) -> "Comparison":
    """Return where the results of two runs of one probe differ, with the events first."""
    from twinrun.compare.captures import Comparison, compare_events, compare_outputs
    from twinrun.structures.compare_walks import compare_walks
    from twinrun.structures.masks import recorded_mask

    files = compare_outputs(a, b)
    ours, theirs, output = event_digest(a), event_digest(b), a.request.workload.events
    if not (output and ours and theirs) or ours.sha256 == theirs.sha256:
        return files
    hooks = output["hooks"]
    events = compare_events(a, b, hooks)
    differences = list(events.differences)
    if any(walk.hook in hooks for walk in walk_fields(a)):
        of_outputs = tuple(f"events/{hook}[" for hook in hooks)
        walks = compare_walks(a, b, recorded_mask(a)).differences
        differences += [difference for difference in walks if difference.path.startswith(of_outputs)]
    return Comparison((*differences, *files.differences), (*events.headlines, *files.notes))


def result_notes(captures: Sequence[Capture]) -> list[str]:
    """Return the sentences that a verdict on these runs owes about what their results do not cover."""
    notes = left_out_notes(captures)
    digests = list(filter(None, map(event_digest, captures)))
    if masked := max((digest.masked_bytes for digest in digests), default=0):
        notes.append(f"The mask left {count(masked, 'byte')} of a run's walks out of the comparison.")
    if missing := max((digest.missing_values for digest in digests), default=0):
        notes.append(
            f"Not compared in a run's events: {count(missing, 'value')}, unreadable or of a call that did not return."
        )
    return notes
