"""Turns the steps that a probe writes into the steps that a runner takes."""

from pathlib import Path
from typing import NamedTuple

from twinrun.errors import suggest
from twinrun.probe.load import Probe
from twinrun.probe.outputs import ScreenshotOutput
from twinrun.probe.schema import WorkloadSpec
from twinrun.probe.steps.pictures import awaited_picture
from twinrun.probe.steps.schema import (
    Click,
    Drag,
    PictureSpec,
    Press,
    Screenshot,
    StepSpec,
    StopStep,
    WaitExit,
    WaitHook,
    WaitPicture,
)
from twinrun.runner import digests
from twinrun.runner.job import Step
from twinrun.runner.steps.desktop_terms import AwaitedPicture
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
    outputs = _screenshot_outputs(probe, workload, parent)
    for index, step in enumerate(written):
        key = (*parent, "steps", index)
        _check(probe, step, key, is_last=index == len(written) - 1)
        settings = step.settings()
        if isinstance(step, WaitPicture):
            settings = {**_read_picture(probe, step.picture(), (*key, "wait_picture"), pictures)}
        elif isinstance(step, Press | Click | Drag) and step.until:
            settings["until"] = _read_picture(probe, step.until, (*key, "until", "picture"), pictures)
        elif isinstance(step, Screenshot) and step.screenshot in outputs:
            settings["is_output"] = True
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


def _screenshot_outputs(probe: Probe, workload: WorkloadSpec, parent: Key) -> set[str]:
    """Return the names of the screenshots that are outputs. Exactly one step must take each."""
    taken = [step.screenshot for step in workload.steps if isinstance(step, Screenshot)]
    names: set[str] = set()
    for index, output in enumerate(workload.outputs):
        if not isinstance(output, ScreenshotOutput):
            continue
        key, name = (*parent, "outputs", index), output.screenshot
        if name not in taken:
            raise probe.error(
                key, f"no step takes the screenshot {name!r}.", f"Add the step `screenshot: {name}`."
            )
        # Windows would store two names that differ only in case as one file.
        if [other.lower() for other in taken].count(name.lower()) > 1:
            raise probe.error(key, f"several steps take the screenshot {name!r}.", "Give each its own name.")
        names.add(name)
    return names


def _check(probe: Probe, step: StepSpec, key: Key, *, is_last: bool) -> None:
    """Refuse a step that does not fit the rest of the probe."""
    if isinstance(step, WaitHook) and step.wait_hook not in probe.spec.hooks:
        raise probe.error(
            key, f"there is no hook {step.wait_hook!r}.", suggest(step.wait_hook, list(probe.spec.hooks))
        )
    if isinstance(step, StopStep) and not is_last:
        raise probe.error(key, "`stop` must be the last step.", "Move it to the end.")


def _read_picture(
    probe: Probe, spec: PictureSpec, key: Key, pictures: dict[Path, str | None]
) -> AwaitedPicture:
    """Read the picture whose file is named at `key`, and add its digest to `pictures`."""
    path = probe.file(key, spec.picture)
    pictures[path] = digests.current(path) if path.is_file() else None
    try:
        return awaited_picture(spec, path)
    except ValueError as error:
        raise probe.error(key, f"{error}.", "Take one with `twinrun screenshot --window TITLE`.") from None


def _stops_at_a_count(steps: list[StepSpec]) -> bool:
    """Return whether the last two steps are a `wait_hook` that states its count, and `stop`."""
    match steps:
        case [*_, WaitHook() as wait, StopStep()]:
            return "count" in wait.model_fields_set
    return False
