"""Recognises the stored runs of a probe, on a machine that may have neither the original program nor a guest."""

import contextlib
import copy
from dataclasses import replace
from functools import cached_property
from pathlib import PurePosixPath

from twinrun.captures.capture import Capture
from twinrun.captures.concealed import DIGESTS
from twinrun.captures.publishable import public_workload
from twinrun.errors import UsageError
from twinrun.predictions.on_record import declarations
from twinrun.probe.inputs import resolve_inputs
from twinrun.probe.load import Probe
from twinrun.probe.plan import make_plan
from twinrun.runner.job import Input, Instrument, Workload
from twinrun.runner.rules import Rule
from twinrun.running.pins import FROM_PROBE, bind_pins
from twinrun.running.setup_digest import setup_of


class ProbeRuns:
    """Tells which captures are runs of a probe as it stands now.

    An input that this machine lacks, such as the original program, is taken to be as each capture had it. What
    the probe leaves out of a comparison, and which events it makes an output, changes no run, and so may differ.
    """

    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        self.inputs = resolve_inputs(probe, probe.spec.inputs, (), may_be_absent=True)
        self.plan = make_plan(replace(probe, spec=probe.spec.model_copy(update={"inputs": ()})))
        """The probe's plan without its inputs, which cannot be run."""
        self._declares = declarations(probe.spec, probe.withheld)
        self._present = {probe.withheld.from_part("inputs", file["path"]): file for file in self.inputs.laid}

    def as_read_now(self, capture: Capture) -> Capture:
        """Return a run as it reads with the probe's present layouts, generators and rules of comparison."""
        now = self.plan.workload
        compared = {"leave_out": now.get("leave_out", []), "events": now.get("events")}
        manifest = capture.manifest | {"workload": capture.manifest["workload"] | compared}
        return replace(capture, manifest=manifest).declaring(self._declares)

    def misfit(self, capture: Capture) -> str | None:
        """Return how a capture differs from a run of this probe, or None if it is one."""
        return self.workload_misfit(capture) or self._instrument_misfit(capture)

    def workload_misfit(self, capture: Capture) -> str | None:
        """Return how a capture's workload differs from the probe's, or None if it is the same. Its hooks may differ."""
        request = capture.request
        if request.role != "main":
            return "of the control"
        inputs = self._inputs_as_in(capture)
        if inputs is None:
            return "with other inputs"
        workload: Workload = {**self.plan.workload, "inputs": inputs}
        workload.pop("leave_out", None)
        workload.pop("events", None)
        if request.workload.leave_out:
            workload["leave_out"] = request.workload.leave_out
        if request.workload.events:
            workload["events"] = request.workload.events
        if DIGESTS in capture.run.files and capture.file_problem(DIGESTS):
            # It has withheld values and came without its private folder, so this is all there is to go by.
            same = request.workload == public_workload(workload, self.probe.withheld)
        else:
            arm = capture.arm if request.instrument else "bare"
            same = request.setup == setup_of(workload, arm, request.instrument)
        return None if same else "of another workload"

    def _inputs_as_in(self, capture: Capture) -> list[Input] | None:
        """Return the inputs as the capture's digest has them, or None if they are not the probe's.

        Whether a file is executable is the capture's word, since a checkout on another system may have lost that.
        """
        recorded = capture.request.workload.inputs
        if not self._present.keys() <= {file["path"] for file in recorded}:
            return None
        inputs: list[Input] = []
        for file in recorded:
            here = self._present.get(file["path"])
            if here and here["sha256"] == file["sha256"]:
                inputs.append({**file, "path": here["path"]})
            elif not here and self._may_be_absent(file, capture):
                inputs.append(file)
            else:
                return None
        return inputs

    def _may_be_absent(self, file: Input, capture: Capture) -> bool:
        """Return whether a recorded input is the program itself, or belongs to an input that is absent as a whole."""
        if file["sha256"] == capture.run.files_before.get("binary"):
            return True
        return any(PurePosixPath(file["path"]).is_relative_to(place) for place in self.inputs.absent)

    def _instrument_misfit(self, capture: Capture) -> str | None:
        instrument = capture.request.instrument
        if not instrument:
            return "without hooks" if self.probe.spec.is_instrumented else None
        if self._digest_of_hooks(instrument) != self._own_digest:
            return "with other hooks"
        for label, rule in _written_rules(instrument, capture.request.pin_sources).items():
            if self._own_written_rules.get(label, rule) != rule:
                return "with other values for a pin"
        return None

    @cached_property
    def _own_digest(self) -> str:
        return self._digest_of_hooks(self.plan.instrument)

    def _digest_of_hooks(self, instrument: Instrument) -> str:
        """Return a digest of the hooks that leaves out their pins' values."""
        hooks = list(map(copy.copy, instrument["hooks"]))
        for hook in hooks:
            if hook["pin"]:
                hook["pin"] = {**hook["pin"], "rules": []}
        return setup_of(self.plan.workload, "log", {**instrument, "hooks": hooks})

    @cached_property
    def _own_written_rules(self) -> dict[str, Rule]:
        """The rules of the pins that keep the probe's own values in a sweep, such as a clock that stands still."""
        with contextlib.suppress(UsageError):  # The probe has no pin that a sweep could vary.
            pins = bind_pins(self.plan, sweep_seed=0)
            return _written_rules(pins.instrument, pins.origin.sources)
        return {}


def _written_rules(instrument: Instrument, sources: dict[str, str]) -> dict[str, Rule]:
    """Return the rules whose values are written in the probe, by their pin's label."""
    rules = [rule for hook in instrument["hooks"] if hook["pin"] for rule in hook["pin"]["rules"]]
    labelled = zip(sources.items(), rules, strict=False)
    return {label: rule for (label, source), rule in labelled if source == FROM_PROBE}
