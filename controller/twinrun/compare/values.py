"""The named values of a capture: a leaf, an output's text, a hook's field, a region's word cost."""

import contextlib
import itertools
import json
import struct
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from twinrun import numbers
from twinrun.captures.capture import Capture
from twinrun.captures.reloads import Reload
from twinrun.compare.files import read_leaves
from twinrun.errors import UsageError, suggest
from twinrun.probe.value_schema import ValueSpec

if TYPE_CHECKING:
    from twinrun.captures.log import EventLog

ABSENT = {"gap": "absent"}
"""The value of what matched nothing. It equals no real value."""
MAX_TEXT = 4096
MAX_CALLS = 10_000


def read_value(capture: Capture, spec: ValueSpec) -> Any:
    """As JSON: the one match, a list of several in their order, or ABSENT."""
    found = read_values(capture, spec)
    return found[0] if len(found) == 1 else found or ABSENT


def read_values(capture: Capture, spec: ValueSpec) -> list[Any]:
    """Every match, as JSON. A name that the capture cannot have raises UsageError."""
    if spec.text:
        return [_text(capture, spec.text)]
    if spec.leaf:
        leaves = read_leaves(capture.output(spec.file or _only_output(capture)), spec.leaf)
        return [_plain(each) for each in leaves.values()]
    return _calls(capture, spec)


def matches(value: Any, written: Any) -> bool:
    """Whether `value` is what a probe wrote, in which every scalar is text."""
    if isinstance(written, Mapping):
        same_keys = isinstance(value, dict) and value.keys() == written.keys()
        return same_keys and all(matches(value[key], written[key]) for key in written)
    if isinstance(written, list | tuple):
        same_length = isinstance(value, list) and len(value) == len(written)
        return same_length and all(map(matches, value, written))
    if isinstance(value, bool) or value is None:
        return str(written).lower() == json.dumps(value)
    with contextlib.suppress(ValueError, OverflowError):
        if isinstance(value, int):
            return value == numbers.integer(written)
        if isinstance(value, float):
            # A 32-bit float is written with fewer digits than its exact value has.
            return value == float(written) or value == struct.unpack("f", struct.pack("f", float(written)))[0]
    return isinstance(value, str) and value == written


def _plain(leaf: object) -> object:
    if isinstance(leaf, float) and leaf - leaf != 0:
        return str(leaf)  # JSON has no infinity and no NaN.
    return leaf.hex() if isinstance(leaf, bytes) else leaf


def _only_output(capture: Capture) -> str:
    files = [name for name in capture.outputs if name not in ("stdout", "stderr")] or list(capture.outputs)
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
    from twinrun.captures.events import read_events  # NumPy is slow to import.
    from twinrun.captures.log import EventLog

    log, hook = EventLog(capture), spec.hook or spec.words
    assert hook
    costs = _costs(log, capture, hook) if spec.words else None
    span = capture.span(hook) if isinstance(capture, Reload) else slice(None)
    found = []
    for event in itertools.islice(read_events(log, [hook]), span.start, span.stop):
        fields = event.as_json()
        for name in filter(None, {spec.field, *spec.where}.difference(fields)):
            raise UsageError(f"The hook {hook} has no field {name!r}.", suggest(name, list(fields)))
        if all(matches(fields[name], written) for name, written in spec.where.items()):
            if costs is not None and event.seq not in costs:
                raise UsageError(
                    f"The ledger has the cost of only the first {len(costs)} calls of {hook}.",
                    "Narrow the region with `only`.",
                )
            found.append(fields[str(spec.field)] if costs is None else costs[event.seq])
        if len(found) > MAX_CALLS:
            raise UsageError(
                f"Over {MAX_CALLS:,} calls of {hook} match, too many to be a value.",
                "Narrow it with `where`.",
            )
    return found


def _costs(log: "EventLog", capture: Capture, name: str) -> dict[int, Any]:
    """By each call's `seq`. A cost that is only a lower bound equals no number."""
    from twinrun.generators.calls import declared
    from twinrun.generators.ledger import make_ledger

    generators = declared(capture)
    regions = {each.name: each for each in (make_ledger(log, generators).regions if generators else ())}
    if name not in regions:
        raise UsageError(f"There is no region {name!r}.", suggest(name, list(regions)))
    return {
        call.seq: call.words if call.exact else {"gap": "at least", "part": call.words}
        for call in regions[name].first_calls
    }
