"""Where two captures differ: in their outputs and in their events."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from twinrun.captures.capture import Capture
from twinrun.captures.log import EventLog
from twinrun.captures.upper_halves import field_of, is_upper_name
from twinrun.captures.values import jsonable
from twinrun.compare import explain
from twinrun.compare.events import EventDiff, diff_events
from twinrun.compare.files import Difference, compare_files
from twinrun.compare.shapes import shape_differences, shape_notes
from twinrun.compare.sides import is_own
from twinrun.errors import UsageError
from twinrun.generators.calls import hooks_of
from twinrun.wording import count

_SERIES = 10


@dataclass(frozen=True)
class Comparison:
    differences: tuple[Difference, ...]
    notes: tuple[str, ...]
    details: dict[str, Any] = field(default_factory=dict)
    """More keys for the JSON of `diff`."""
    faults: tuple[str, ...] = ()
    """Why the two cannot be called equal, even if nothing differs."""


def compare_outputs(a: Capture, b: Capture) -> Comparison:
    differences: list[Difference] = []
    notes: list[str] = []
    for name in dict.fromkeys([*a.outputs, *b.outputs]):
        left, right = a.outputs.get(name), b.outputs.get(name)
        if left == right:
            continue
        whole = Difference(name, *(side and f"SHA-256 {side['sha256'][:16]}" for side in (left, right)))
        found: list[Difference] = []
        if left and right:
            try:
                diff = compare_files(a.output(name), b.output(name))
            except UsageError as error:
                notes.append(f"{name}: {error.cause}")
            else:
                found = [replace(each, path=f"{name}:{each.path}") for each in diff.differences]
                notes += [f"{name}: {note}" for note in diff.notes]
                if diff.total > len(found):
                    notes.append(f"{name}: {diff.total - len(found)} more differences are not listed.")
        differences += found or [whole]
    return Comparison((*differences, *shape_differences(a, b)), (*notes, *shape_notes(a, b)))


def compare_events(a: Capture, b: Capture) -> Comparison:
    """Walks are left to the comparison by layout."""
    logs = EventLog(a), EventLog(b)
    found = diff_events(*logs)
    notes, first = explain.divergence(logs, found, found.first) if found.first else ([], None)
    samples = explain.samples(logs[0], found)
    # Whole numbers are seldom samples if they all agree or are few, and would bury those that are.
    notes += [
        str(each)
        for each in samples
        if logs[0].hooks[each.hook].fields[each.field]["type"][0] == "f"
        or max(each.exact + 1, _SERIES) <= each.samples
    ]
    notes += [
        f"{hook}.{field_of(name)} has no type, and differs above its 32 bits. Write `as u64` if it is a 64-bit "
        "number, or `as u32` if the rest of its register means nothing."
        for (hook, name), tally in found.fields.items()
        if is_upper_name(name) and tally.differing
    ]
    left_out = [*found.shared.left_out, *_gaps(found)]
    notes += _coverage(logs[0], found) + [f"Not compared: {', '.join(left_out)}."] * bool(left_out)
    details = {
        "first_divergence": first,
        "samples": [jsonable(asdict(each)) for each in samples],
        "events_compared": sum(found.calls.values()),
        "not_compared": left_out,
    }
    strangers = bool(a.calls and b.calls and not found.calls)
    faults = ("The captures have no hook in common, so no event was compared.",) * strangers
    return Comparison(tuple(explain.differences(logs, found)), tuple(notes), details, faults)


def _gaps(found: EventDiff) -> list[str]:
    return [
        f"{hook}.{name} (missing or cut short in {count(tally.gaps, 'call')} of both)"
        for (hook, name), tally in found.fields.items()
        if tally.gaps
    ]


def _coverage(log: EventLog, found: EventDiff) -> list[str]:
    if not found.calls:
        return []
    generated = hooks_of(log.capture)
    own = [
        (hook, name)
        for hook, name in found.fields
        if not is_own(log.hooks[hook], name) and hook not in generated
    ]
    kinds = {log.hooks[hook].fields[field_of(name)]["type"] for hook, name in own}
    pointers = " Of a pointer outside every module, only whether it is null counts." * ("ptr" in kinds)
    notes = [
        f"Compared {count(sum(found.calls.values()), 'event')} of {count(len(found.calls), 'hook')}.{pointers}"
    ]
    if more := found.unexamined_threads:
        notes.append(f"Threads that differ too, but were not looked into: {more:,}.")
    return notes
