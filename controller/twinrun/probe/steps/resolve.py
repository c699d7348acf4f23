"""Turns the steps that a probe writes into the steps that a runner takes."""

from pathlib import Path
from typing import Any, NamedTuple

from twinrun.errors import suggest
from twinrun.probe.load import Probe
from twinrun.probe.schema import WorkloadSpec
from twinrun.probe.steps.pictures import picture_settings
from twinrun.probe.steps.schema import StepSpec, StopStep, WaitExit, WaitHook, WaitPicture
from twinrun.runner import digests
from twinrun.runner.job import Step
from twinrun.yamlfile import Key


class ResolvedSteps(NamedTuple):
    steps: list[Step]
    pictures: dict[Path, str | None]
    """The SHA-256 of each picture that a step waits for."""


def resolve_steps(probe: Probe, workload: WorkloadSpec, parent: Key) -> ResolvedSteps:
    """Return the steps of the workload whose key is `parent`. Unless one ends the run, a wait for its exit is added."""
    written: list[StepSpec] = list(workload.steps)
    steps: list[Step] = []
    pictures: dict[Path, str | None] = {}
    for index, step in enumerate(written):
        key = (*parent, "steps", index)
        _check(probe, step, key, is_last=index == len(written) - 1)
        settings = step.settings()
        if isinstance(step, WaitPicture):
            path = probe.file((*key, "wait_picture"), step.wait_picture)
            pictures[path] = digests.current(path) if path.is_file() else None
            settings = _picture_settings(probe, step, key, path)
        label = f"step {index + 1} ({step.label()})"
        timeout = workload.timeout if step.timeout is None else step.timeout
        steps.append({"do": step.verb(), "label": label, "timeout": timeout, "settings": settings})
    if not any(isinstance(step, StopStep | WaitExit) for step in written):
        wait, label = WaitExit(), "waiting for the program to exit"
        steps.append(
            {"do": wait.verb(), "label": label, "timeout": workload.timeout, "settings": wait.settings()}
        )
    if workload.attach:
        steps[0]["attach_timeout"] = workload.timeout
    if _stops_at_a_count(written):
        steps[-2]["ends_recording"] = True
    return ResolvedSteps(steps, pictures)


def _check(probe: Probe, step: StepSpec, key: Key, *, is_last: bool) -> None:
    """Refuse a step that does not fit the rest of the probe."""
    if isinstance(step, WaitHook) and step.wait_hook not in probe.spec.hooks:
        raise probe.error(
            key, f"there is no hook {step.wait_hook!r}.", suggest(step.wait_hook, list(probe.spec.hooks))
        )
    if isinstance(step, StopStep) and not is_last:
        raise probe.error(key, "`stop` must be the last step.", "Move it to the end.")


def _picture_settings(probe: Probe, step: WaitPicture, key: Key, path: Path) -> dict[str, Any]:
    try:
        return picture_settings(step, path)
    except ValueError as error:
        raise probe.error(key, f"{error}.", "Take one with `twinrun screenshot --window TITLE`.") from None


def _stops_at_a_count(steps: list[StepSpec]) -> bool:
    """Return whether the last two steps are a `wait_hook` that states its count, and `stop`."""
    match steps:
        case [*_, WaitHook() as wait, StopStep()]:
            return "count" in wait.model_fields_set
    return False
