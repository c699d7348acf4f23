"""Where two captures differ: in how they ended, in their outputs and in their events."""

import json
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from twinrun.captures.capture import Capture
from twinrun.captures.events import jsonable, read_events
from twinrun.captures.log import EventLog
from twinrun.compare.events import differing_fields
from twinrun.compare.files import Difference, compare_files
from twinrun.errors import UsageError


@dataclass(frozen=True)
class Comparison:
    differences: tuple[Difference, ...]
    notes: tuple[str, ...]
    details: dict[str, Any] = field(default_factory=dict)
    """More keys for the JSON of `diff`."""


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
    return Comparison(tuple(differences), tuple(notes))


def compare_events(a: Capture, b: Capture) -> Comparison:
    left, right = EventLog(a), EventLog(b)
    differences = []
    for found in differing_fields(left, right):
        events = (next(islice(read_events(log, [found.hook]), found.first, None)) for log in (left, right))
        values = (
            json.dumps(jsonable({"caller": each.caller, **each.fields}[found.field])) for each in events
        )
        differences.append(Difference(f"events/{found.hook}[{found.first}]/{found.field}", *values))
    for name in a.calls:
        if b.calls.get(name, a.calls[name]) != a.calls[name]:
            differences.append(
                Difference(f"events/{name}", f"{a.calls[name]} calls", f"{b.calls[name]} calls")
            )
    alone = sorted(a.calls.keys() ^ b.calls.keys())
    notes = [f"Not compared, as only one capture has them: the hooks {', '.join(alone)}."] if alone else []
    return Comparison(tuple(differences), tuple(notes))
