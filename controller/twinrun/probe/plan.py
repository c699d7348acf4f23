"""Resolves a probe into a plan, which has all that a runner needs."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from twinrun.probe.compared import events_output, leave_out_rules
from twinrun.probe.hooks.instrument import lay_out
from twinrun.probe.inputs import resolve_inputs
from twinrun.probe.load import Probe
from twinrun.probe.places.resolve import Places
from twinrun.probe.steps.resolve import resolve_steps
from twinrun.runner import digests
from twinrun.runner.job import Instrument, Workload

WorkloadRole = Literal["main", "control"]


@dataclass(frozen=True)
class Plan:
    """One workload of a probe, with its files hashed and its hooks laid out for the recorder."""

    probe: Probe
    role: WorkloadRole
    workload: Workload
    instrument: Instrument
    """The hooks as the log arm has them, with no values for their pins."""
    places: Places
    blobs: dict[str, Path]
    """The files that the guest needs, by their SHA-256."""
    pictures: dict[Path, str | None] = field(default_factory=dict)
    """The SHA-256 of each picture that a step waits for."""

    @property
    def has_pins(self) -> bool:
        return any(hook["pin"] for hook in self.instrument["hooks"])

    def changed_files(self) -> list[Path]:
        """Return the probe's files and inputs that are no longer as they were when it was planned."""
        known = self.probe.sources | {path: sha256 for sha256, path in self.blobs.items()} | self.pictures
        return [path for path, sha256 in known.items() if digests.current(path) != sha256]


def digest_of(value: object) -> str:
    """Return the SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def make_plan(probe: Probe, role: WorkloadRole = "main") -> Plan:
    """Return the plan for a probe's main workload or for its control. Nothing is run."""
    spec, key = (probe.spec.control, ("control",)) if role == "control" else (probe.spec, ())
    assert spec
    inputs = resolve_inputs(probe, spec.inputs, key)
    steps = resolve_steps(probe, spec, key)
    places = Places(probe)
    workload: Workload = {
        "command": list(spec.command),
        "directory": spec.directory,
        "env": spec.env,
        "user": spec.user,
        "attach": spec.attach,
        "fixed_addresses": spec.fixed_addresses,
        "inputs": inputs.laid,
        "outputs": [output for output in spec.outputs if isinstance(output, str)],
        "protect": list(spec.protect),
        "watch": list(spec.watch),
        "steps": steps.steps,
        "exit_code": spec.exit_code,
        "binary": probe.spec.target.binary,
        "sha256": probe.spec.target.sha256,
    }
    if spec.terminal:
        workload["terminal"] = True
    if spec.leave_out:
        workload["leave_out"] = leave_out_rules(spec)
    # The control is there to be compared with its bare runs, so its events are never an output.
    if role == "main" and (events := events_output(probe)):
        workload["events"] = events
    if role == "control" and not spec.has_bare_outputs:
        cause = "the control is compared with its bare runs, which have no events."
        raise probe.error(("control",), cause, "Give it `outputs` of its own, such as stdout or a file.")
    return Plan(probe, role, workload, lay_out(probe, places), places, inputs.blobs, steps.pictures)
