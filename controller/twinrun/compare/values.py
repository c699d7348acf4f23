"""Reads the values that predictions and sweeps name: a leaf, an output's text, a hook's field or a region's cost."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from twinrun.captures.capture import Capture
from twinrun.captures.decoded import readable_output
from twinrun.captures.equality import Storage, matches
from twinrun.captures.reloads import Reload
from twinrun.captures.request import fields_of
from twinrun.captures.upper_halves import made_whole
from twinrun.captures.values import jsonable
from twinrun.compare.files import formats_in, read_leaves
from twinrun.errors import UsageError, suggest
from twinrun.probe.outcomes.values import ValueSpec

if TYPE_CHECKING:
    from twinrun.captures.log import EventLog

ABSENT = {"gap": "absent"}
"""The value of what matched nothing. It equals no real value."""
MAX_TEXT = 4096
MAX_CALLS = 10_000
_CALLS_AT_ONCE = 256


def read_value(capture: Capture, spec: ValueSpec) -> Any:
    """Return the value as JSON: the one match, a list of several in their order, or ABSENT."""
    return one_value(read_values(capture, spec))


def one_value(found: list[Any]) -> Any:
    """Return the value that these matches make."""
    if not found:
        return ABSENT
    return found[0] if len(found) == 1 else found


def read_values(capture: Capture, spec: ValueSpec) -> list[Any]:
    """Return every match, as JSON. A name that the capture cannot have raises UsageError."""
    if spec.text:
        return [_text(capture, spec.text)]
    if spec.leaf:
        leaves = read_leaves(readable_output(capture, spec.file or _only_output(capture)), spec.leaf)
        return [jsonable(leaf) for leaf in leaves.values()]
    return _calls(capture, spec)


def storage_of(capture: Capture, spec: ValueSpec) -> Storage:
    """Return how the program held the value, which decides what spellings of it are equal."""
    if spec.leaf:
        kinds = formats_in(readable_output(capture, spec.file or _only_output(capture)))
        return Storage.UNTYPED if any(kind.untyped for kind in kinds) else Storage.TYPED
    if spec.hook and spec.field:
        return field_storage(capture, spec.hook, spec.field)
    return Storage.TYPED


def field_storage(capture: Capture, hook_name: str, field_name: str) -> Storage:
    """Return how the program held a hook's field."""
    instrument = capture.request.instrument
    if not instrument:
        return Storage.TYPED
    for hook in instrument["hooks"]:
        if hook["name"] != hook_name:
            continue
        name = hook["pin"]["field"] if hook["pin"] and field_name == "used" else field_name
        for field in fields_of(hook):
            if field["name"] == name:
                return Storage.of_type(field["type"])
    return Storage.TYPED


def _only_output(capture: Capture) -> str:
    """Return the output that a leaf without a `file` is in. A stream counts only if there is no file."""
    files = [name for name in capture.outputs if name not in ("stdout", "stderr")] or list(capture.outputs)
    if not files:
        raise UsageError(
            "A leaf lies in a file, and only events are outputs.", "List the file under `outputs`."
        )
    if len(files) != 1:
        raise UsageError(
            f"The leaf could be in any of {len(files)} outputs.", f"Name one as `file`: {', '.join(files)}."
        )
    return files[0]


def _text(capture: Capture, name: str) -> str:
    path = capture.output(name)
    if capture.outputs[name]["size"] > MAX_TEXT:
        raise UsageError(
            f"The output {name} is over {MAX_TEXT} bytes, too long to be a value.", "Name a leaf or a field."
        )
    return path.read_text("utf-8", "backslashreplace").strip()


def _calls(capture: Capture, spec: ValueSpec) -> list[Any]:
    """Return the field, or the cost in words, of each call that meets the value's `where` and `call`."""
    from twinrun.captures.log import EventLog  # NumPy is slow to import.

    log, hook = EventLog(capture), spec.hook or spec.words
    assert hook
    costs = _costs(log, capture, hook) if spec.words else None
    found = []
    for fields in _chosen_calls(log, capture, hook, spec):
        if costs is not None and fields["seq"] not in costs:
            raise UsageError(
                f"The ledger has the cost of only the first {len(costs)} calls of {hook}.",
                "Narrow the region with `only`.",
            )
        found.append(fields[str(spec.field)] if costs is None else costs[fields["seq"]])
        if len(found) > MAX_CALLS:
            raise UsageError(
                f"Over {MAX_CALLS:,} calls of {hook} match, too many to be a value.",
                f"Narrow it with `where`, or take one call, as in {hook}[last].FIELD.",
            )
    return found


def _chosen_calls(log: "EventLog", capture: Capture, hook: str, spec: ValueSpec) -> Iterable[dict[str, Any]]:
    """Return the calls that the value is about, each as JSON."""
    rows = range(log.hook(hook).entries.count)
    if isinstance(capture, Reload):
        rows = rows[capture.span(hook)]
    if spec.call is None:
        return _matching_calls(log, capture, hook, spec, rows)
    one = slice(spec.call, spec.call + 1 or None)
    if not spec.where:
        return _matching_calls(log, capture, hook, spec, rows[one])
    matching = _matching_calls(log, capture, hook, spec, rows)
    if abs(spec.call) > len(rows):
        return []
    if spec.call >= 0:
        return itertools.islice(matching, one.start, one.stop)
    return list(deque(matching, maxlen=-spec.call))[one]


def _matching_calls(
    log: "EventLog", capture: Capture, hook: str, spec: ValueSpec, rows: range
) -> Iterator[dict[str, Any]]:
    """Yield, as JSON, those of the calls with these numbers that meet the value's `where`."""
    from twinrun.captures.events import HookReader

    reader = HookReader(log, log.hook(hook))
    storages = {name: field_storage(capture, hook, name) for name in spec.where}
    for start in rows[::_CALLS_AT_ONCE]:
        for event in reader.events(reader.hook.span(start, min(start + _CALLS_AT_ONCE, rows.stop))):
            fields = made_whole(event.as_json())
            if unknown := next(
                (name for name in (spec.field, *spec.where) if name and name not in fields), None
            ):
                raise UsageError(f"The hook {hook} has no field {unknown!r}.", suggest(unknown, list(fields)))
            if all(matches(fields[name], written, storages[name]) for name, written in spec.where.items()):
                yield fields


def _costs(log: "EventLog", capture: Capture, name: str) -> dict[int, Any]:
    """Return the words that each call of a region drew, by its `seq`.

    A cost that is only a lower bound equals no number.
    """
    from twinrun.generators.calls import declared
    from twinrun.generators.closing import make_ledger

    generators = declared(capture)
    regions = {region.name: region for region in make_ledger(log, generators).regions} if generators else {}
    if name not in regions:
        raise UsageError(f"There is no region {name!r}.", suggest(name, list(regions)))
    return {
        call.seq: call.words if call.exact else {"gap": "at least", "part": call.words}
        for call in regions[name].first_calls
    }
