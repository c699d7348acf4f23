"""Compares two captures, in their outputs and in their events. `diff` and the verdicts start here."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from twinrun.captures.capture import Capture
from twinrun.captures.event_source import EventSource
from twinrun.captures.left_out import kept_digests, left_out_notes
from twinrun.captures.log import EventLog
from twinrun.captures.upper_halves import field_of, is_upper_name
from twinrun.captures.values import jsonable
from twinrun.compare import explain
from twinrun.compare.buffer_offsets import buffer_differences, with_offsets
from twinrun.compare.decoded import explained_by_captures
from twinrun.compare.events import EventDiff, diff_events
from twinrun.compare.files import Difference, compare_files
from twinrun.compare.leave_out import compare_kept
from twinrun.compare.samples import field_samples
from twinrun.compare.shapes import shape_differences, shape_notes
from twinrun.compare.shared import is_own
from twinrun.errors import UsageError
from twinrun.generators.calls import hooks_of
from twinrun.wording import at_tick, count


@dataclass(frozen=True)
class Comparison:
    """What one part of a comparison found."""

    differences: tuple[Difference, ...]
    notes: tuple[str, ...]
    details: dict[str, Any] = field(default_factory=dict)
    """More keys for the JSON of `diff`."""
    faults: tuple[str, ...] = ()
    """Why the two cannot be called equal, even if nothing differs."""
    headlines: tuple[str, ...] = ()
    """The few sentences that a verdict repeats: where the first divergence is, and where buffers differ."""


def compare_outputs(a: Capture, b: Capture) -> Comparison:
    """Compare the outputs of two runs, with their links, empty folders and modes.

    What their probe leaves out is not compared, unless the two had different rules for that.
    """
    leaves_out = leave_out_alike(a, b)
    ours, theirs = (kept_digests(a), kept_digests(b)) if leaves_out else (a.outputs, b.outputs)
    differences: list[Difference] = []
    notes: list[str] = []
    for name in dict.fromkeys([*a.outputs, *b.outputs]):
        if ours.get(name) != theirs.get(name):
            inside = _look_inside(a, b, name)
            differences += inside.differences or [Difference(name, _digest_of(a, name), _digest_of(b, name))]
            notes += [f"{name}: {note}" for note in inside.notes]
    return Comparison((*differences, *shape_differences(a, b)), (*notes, *shape_notes(a, b)))


def leave_out_alike(a: Capture, b: Capture) -> bool:
    """Return whether the probes of both runs leave something out, and the same."""
    return bool(a.request.workload.leave_out) and a.request.workload.leave_out == b.request.workload.leave_out


def what_was_left_out(a: Capture, b: Capture) -> list[Comparison]:
    """Return the part of a comparison that says how much `compare_outputs` left out, if the probes ask for any."""
    if leave_out_alike(a, b):
        notes = left_out_notes([a, b])
        return [Comparison((), tuple(notes), {"left_out": notes})]
    if a.request.workload.leave_out or b.request.workload.leave_out:
        return [Comparison((), ("The probes differ in `leave_out`, so the outputs were compared whole.",))]
    return []


def _look_inside(a: Capture, b: Capture, name: str) -> Comparison:
    """Compare the contents of an output. This finds no difference if a run lacks it, or it cannot be read."""
    if name not in a.outputs or name not in b.outputs:
        return Comparison((), ())
    try:
        files = a.output(name), b.output(name)
        diff = compare_kept(a, name, *files) if leave_out_alike(a, b) else compare_files(*files)
        diff = explained_by_captures(diff, a, b, name)
    except UsageError as error:
        return Comparison((), (error.cause,))
    found = tuple(replace(difference, path=f"{name}:{difference.path}") for difference in diff.differences)
    notes = list(diff.notes)
    if diff.total > len(found):
        notes.append(f"{diff.total - len(found)} more differences are not listed.")
    return Comparison(found, tuple(notes))


def _digest_of(capture: Capture, name: str) -> str | None:
    digest = capture.outputs.get(name)
    return f"SHA-256 {digest['sha256'][:16]}" if digest else None


def compare_events(
    a: Capture | EventSource, b: Capture | EventSource, hooks: Collection[str] | None = None
) -> Comparison:
    """Compare two runs' events, of these hooks or of all. Walks are left to structures/, which goes by layout."""
    ours, theirs = logs = EventLog(a), EventLog(b)
    found = diff_events(ours, theirs, hooks)
    first = explain.divergence(logs, found, found.first) if found.first else None
    samples = field_samples(ours, found)
    left_out = [*found.shared.left_out, *_gaps(found)]
    buffers = buffer_differences(logs, found)
    headlines = (*_tick_notes(first), *map(str, buffers))
    notes = list(first.lines) if first else []
    notes += map(str, buffers)
    notes += [str(series) for series in samples if series.is_worth_a_note(ours)]
    notes += _upper_half_notes(found) + _coverage_notes(ours, found)
    if left_out:
        notes.append(f"Not compared: {', '.join(left_out)}.")
    details = {
        "first_divergence": first.details if first else None,
        "samples": [jsonable(asdict(series)) for series in samples],
        "buffers": list(map(asdict, buffers)),
        "events_compared": sum(found.calls.values()),
        "not_compared": left_out,
    }
    faults = []
    if ours.hooks and theirs.hooks and not found.calls:
        faults.append("The captures have no hook in common, so no event was compared.")
    differences = with_offsets(explain.differences(logs, found), buffers)
    return Comparison(differences, tuple(notes), details, tuple(faults), headlines)


def _tick_notes(first: explain.Explanation | None) -> list[str]:
    if first is None or "tick" not in first.details:
        return []
    return [f"The events first differ{at_tick(first.details['tick'])}."]


def _gaps(found: EventDiff) -> list[str]:
    """Return the fields that both runs lack in some calls, where nothing could be compared."""
    return [
        f"{hook}.{name} (missing or cut short in {count(tally.gaps, 'call')} of both)"
        for (hook, name), tally in found.fields.items()
        if tally.gaps
    ]


def _upper_half_notes(found: EventDiff) -> list[str]:
    return [
        f"{hook}.{field_of(name)} has no type, and differs above its 32 bits. Write `as u64` if it is a 64-bit "
        "number, or `as u32` if the rest of its register means nothing."
        for (hook, name), tally in found.fields.items()
        if is_upper_name(name) and tally.differing
    ]


def _coverage_notes(log: EventLog, found: EventDiff) -> list[str]:
    """Return sentences on how much was compared, so that an agreement is not taken for more than it is."""
    if not found.calls:
        return []
    compared = f"Compared {count(sum(found.calls.values()), 'event')} of {count(len(found.calls), 'hook')}."
    if _compares_pointers(log, found):
        compared += " Of a pointer outside every module, only whether it is null counts."
    notes = [compared]
    if found.unexamined_threads:
        notes.append(f"Threads that differ too, but were not looked into: {found.unexamined_threads:,}.")
    return notes


def _compares_pointers(log: EventLog, found: EventDiff) -> bool:
    """Return whether any compared field of the probe's own hooks is a pointer."""
    generator_hooks = hooks_of(log.source)
    return any(
        log.hooks[hook].fields[field_of(name)]["type"] == "ptr"
        for hook, name in found.fields
        if hook not in generator_hooks and not is_own(log.hooks[hook], name)
    )
