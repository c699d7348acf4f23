"""The plans of a sweep: one for each setting of the variables that it varies."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from pathlib import Path

from twinrun.errors import UsageError, suggest
from twinrun.probe.load import Probe, load_probe
from twinrun.probe.plan import Plan, make_plan
from twinrun.probe.steps.schema import StopStep, WaitExit
from twinrun.runner.job import Step
from twinrun.sweeping.outcomes import Setting

MAX_SETTINGS = 1_000
MAX_PER_PROCESS = 1_000
_QUIET = 0.25
"""The seconds for which the outputs must be still before a sample is kept, unless the last step says otherwise."""
_OF_EVERY_EVENT = ("seq", "tick", "thread", "caller", "caller_function", "used", "pinned")


def plan_sweep(
    probe: Path | str, variables: Mapping[str, str], vary: Mapping[str, Sequence[object]], per_process: int
) -> dict[Setting, Plan]:
    """Return a plan for each combination of the values in `vary`. Each process gives `per_process` samples."""
    choices = [[(name, str(value)) for value in dict.fromkeys(values)] for name, values in vary.items()]
    if not 1 <= prod(map(len, choices)) <= MAX_SETTINGS:
        raise UsageError(f"--vary must give 1 to {MAX_SETTINGS:,} settings.", "Write --vary NAME=A,B,C.")
    if both := [name for name in vary if name in variables]:
        raise UsageError(f"{both[0]} is both set and varied.", "Leave out its --set.")
    if not 1 <= per_process <= MAX_PER_PROCESS:
        raise UsageError(
            f"A process cannot give {per_process} samples.", f"Ask for 1 to {MAX_PER_PROCESS:,}."
        )
    plans = {}
    for setting in itertools.product(*choices):
        loaded = load_probe(probe, {**variables, **dict(setting)})
        plan = make_plan(loaded) if per_process == 1 else _reloading(loaded, per_process)
        _require_known_names(plan)
        plans[setting] = plan
    return plans


def _require_known_names(plan: Plan) -> None:
    """Raise an error if `sweep.outcome` names a hook or a field that the probe does not have."""
    fields: dict[str, list[str]] = {}
    for hook in plan.instrument["hooks"]:
        at_exit = hook["exit"]["fields"] if hook["exit"] else []
        fields[hook["name"]] = [field["name"] for field in [*hook["entry"]["fields"], *at_exit]]
    for name, value in plan.probe.spec.sweep.outcome.items():
        key = "sweep", "outcome", name
        named = value.hook or value.words
        if not named:
            continue
        if named not in fields:
            raise plan.probe.error(
                key, f"there is no hook or region {named!r}.", suggest(named, list(fields))
            )
        for field in (value.field, *value.where):
            if field and field not in fields[named] and field not in _OF_EVERY_EVENT:
                raise plan.probe.error(key, f"{named} has no field {field!r}.", suggest(field, fields[named]))


def _reloading(probe: Probe, samples: int) -> Plan:
    """Return a plan with the probe's steps, the reload's again and again, and last whatever ends the program."""
    reload = probe.spec.sweep.reload
    if not reload or any(isinstance(step, StopStep | WaitExit) for step in reload):
        raise probe.error(
            ("sweep", "reload"),
            "--per-process needs steps under `sweep.reload` that leave the program running.",
            "Write there the steps that make it load again and give its outputs.",
        )
    plan = make_plan(probe)
    if "events" in plan.workload:
        cause = "events are an output of a whole process, so --per-process cannot compare them."
        raise probe.error(
            ("outputs",), cause, "Leave out --per-process, or name their fields under `sweep.outcome`."
        )
    *first, ending = plan.workload["steps"]
    if ending["do"] not in ("stop", "wait_exit"):
        raise probe.error(
            ("steps",), "the program is gone before it can reload.", "Make `wait_exit` the last step."
        )
    reload_plan = make_plan(replace(probe, spec=probe.spec.model_copy(update={"steps": reload})))
    again = reload_plan.workload["steps"][:-1]  # Every plan ends with a step that ends the program.
    quiet = ending["settings"].get("quiet", _QUIET)

    def keep_sample(number: int) -> Step:
        return {
            "do": "keep_sample",
            "label": f"sample {number + 1}",
            "timeout": probe.spec.timeout,
            "settings": {"number": number, "last": number == samples - 1, "quiet": quiet},
        }

    steps = [*first, keep_sample(0)]
    for number in range(1, samples):
        steps += [_in_reload(step, number) for step in again]
        steps.append(keep_sample(number))
    return replace(plan, workload={**plan.workload, "steps": [*steps, ending]})


def _in_reload(step: Step, number: int) -> Step:
    """Return a step as part of that reload. A `wait_hook` must then wait for new calls, and not count old ones."""
    step = {**step, "label": f"reload {number}, {step['label']}"}
    if step["do"] != "wait_hook":
        return step
    return {**step, "do": "wait_hook_again", "settings": {**step["settings"], "number": number}}
