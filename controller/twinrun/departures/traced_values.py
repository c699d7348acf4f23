"""Reads a probe's named value, such as `Tick[last].gold`, from an engine's trace."""

from pathlib import Path
from typing import Any

import numpy as np

from twinrun.captures.capture import Capture
from twinrun.captures.equality import matches
from twinrun.compare.values import field_storage, one_value
from twinrun.departures.compare_trace import hooked_log
from twinrun.departures.original import comparable_fields
from twinrun.departures.trace import read_trace
from twinrun.errors import UsageError
from twinrun.probe.outcomes.values import ValueSpec


def traced_value(capture: Capture, file: Path, spec: ValueSpec) -> Any:
    """Return a hook's field in a trace, as `read_value` returns it for a run. `capture` has the probe's hooks."""
    assert spec.hook
    assert spec.field
    trace = read_trace(file, comparable_fields(hooked_log(capture)))
    if trace.is_cut:
        raise UsageError("Its trace is cut short.", "Make it write whole lines.")
    storages = {name: field_storage(capture, spec.hook, name) for name in spec.where}
    calls = []
    for line in np.flatnonzero(trace.hooks == trace.hook_names.index(spec.hook)).tolist():
        fields = trace.fields_at(line)
        if lacking := [name for name in spec.where if name not in fields]:
            raise UsageError(
                f"Line {trace.numbers[line]} of its trace has no {lacking[0]}.", "Add that field."
            )
        if all(matches(fields[name], written, storages[name]) for name, written in spec.where.items()):
            calls.append(fields)
    if spec.call is not None:
        calls = calls[spec.call : spec.call + 1 or None]
    if any(spec.field not in fields for fields in calls):
        raise UsageError(f"A line of {spec.hook} in its trace has no {spec.field}.", "Add that field.")
    return one_value([fields[spec.field] for fields in calls])
