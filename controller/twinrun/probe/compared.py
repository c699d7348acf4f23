"""Resolves the events that a probe names as outputs, and what it leaves out, into the form that a capture records."""

import hashlib
import json

from twinrun.errors import suggest
from twinrun.probe.load import Probe
from twinrun.probe.outputs import EventsOutputSpec
from twinrun.probe.schema import WorkloadSpec
from twinrun.probe.structures.mask_file import read_mask_file
from twinrun.runner.job import EventsOutput, LeaveOutRule


def events_output(probe: Probe) -> EventsOutput | None:
    """Return the events that are an output of the main workload, or None if none are."""
    hooks: set[str] = set()
    mask: dict[str, list[list[int]]] = {}
    for number, output in enumerate(probe.spec.outputs):
        if not isinstance(output, EventsOutputSpec):
            continue
        for hook in output.events:
            if hook not in probe.spec.hooks:
                cause = f"there is no hook {hook!r} whose events could be an output."
                raise probe.error(("outputs", number, "events"), cause, suggest(hook, list(probe.spec.hooks)))
        hooks.update(output.events)
        if output.mask:
            key = "outputs", number, "mask"
            if not _has_walks(probe, set(output.events)):
                raise probe.error(key, "a mask covers walks, and these hooks have none.", "Remove the mask.")
            for place, spans in read_mask_file(probe.file(key, output.mask)).items():
                mask.setdefault(place, []).extend(map(list, spans))
    if not hooks:
        return None
    layouts = None
    if _has_walks(probe, hooks):
        written = probe.spec.model_dump(mode="json", include={"layouts"}, exclude_defaults=True)
        layouts = hashlib.sha256(json.dumps(written).encode()).hexdigest()
    return {"hooks": sorted(hooks), "mask": mask, "layouts": layouts}


def _has_walks(probe: Probe, hooks: set[str]) -> bool:
    return any(field.walk for hook in hooks for field in probe.spec.hooks[hook].fields.values())


def leave_out_rules(spec: WorkloadSpec) -> list[LeaveOutRule]:
    return [
        {
            "file": rule.file.replace("\\", "/"),
            "lines": list(rule.lines or ()),
            "leaves": list(rule.leaves or ()),
        }
        for rule in spec.leave_out
    ]
