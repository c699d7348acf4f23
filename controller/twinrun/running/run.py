"""The `run` function, which takes one fresh process and gives its capture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from msgspec import Struct

from twinrun.captures.capture import Capture
from twinrun.captures.faults import faults
from twinrun.captures.opening import opened
from twinrun.captures.store import DEFAULT, Store
from twinrun.compare.shapes import same_outputs
from twinrun.diffing.results import result_of
from twinrun.errors import UsageError, suggest
from twinrun.guests import registry
from twinrun.jsonable import Jsonable
from twinrun.predictions.evaluate import evaluate
from twinrun.predictions.rules import Tested, status_with
from twinrun.probe.load import load_probe
from twinrun.probe.plan import make_plan
from twinrun.progress import Progress, quiet
from twinrun.runner.job import Arm, Digest
from twinrun.running.given_seeds import parse_seeds
from twinrun.running.order import Order
from twinrun.running.pins import bind_pins
from twinrun.running.replay_source import stored_source
from twinrun.running.scheduler import Scheduler
from twinrun.verdicts.judgement import EXIT_STATUS, Verdict


class RunJson(Struct, frozen=True):
    """What `run --json` prints."""

    verdict: str | None
    captures: list[str]
    arm: Arm
    faults: list[str]
    reproduced: bool | None
    outputs: dict[str, Digest]
    calls: dict[str, int]
    predictions: list[Tested]


@dataclass(frozen=True)
class RunResult(Jsonable):
    """One run, with whatever makes it unsound."""

    capture: Capture
    faults: list[str]
    reproduced: bool | None
    """Whether the outputs are those of `pin_from`. None without one, or if it had another workload."""
    predictions: tuple[Tested, ...] = ()

    @property
    def verdict(self) -> Verdict | None:
        """The verdict, or None for a sound run, since one run proves nothing."""
        if self.faults:
            return "inconclusive"
        return "varies" if self.reproduced is False else None

    @property
    def exit_status(self) -> int:
        return status_with(EXIT_STATUS[self.verdict] if self.verdict else 0, self.predictions)

    def json_form(self) -> RunJson:
        return RunJson(
            verdict=self.verdict,
            captures=[str(self.capture.folder)],
            arm=self.capture.arm,
            faults=self.faults,
            reproduced=self.reproduced,
            outputs=self.capture.outputs,
            calls=self.capture.calls,
            predictions=list(self.predictions),
        )


def run(
    probe: Path | str,
    *,
    arm: Arm | None = None,
    pin_from: Path | str | None = None,
    seeds: Sequence[str] = (),
    variables: Mapping[str, str] | None = None,
    guest: str = "local",
    captures: Path | str = DEFAULT,
    progress: Progress = quiet,
) -> RunResult:
    """Run a probe once. The arm is `log` by default, and `pin` when values are given."""
    arm = arm or ("pin" if pin_from or seeds else "log")
    if arm not in get_args(Arm):
        raise UsageError(f"There is no arm {arm!r}.", suggest(arm, list(get_args(Arm))))
    if arm != "pin" and (pin_from or seeds):
        raise UsageError(f"The {arm} arm pins nothing, so it takes no values.", "Leave out --arm.")
    plan = make_plan(load_probe(probe, variables))
    source = opened(pin_from) if pin_from else None
    pins = bind_pins(plan, seeds=parse_seeds(plan, seeds), pin_from=source) if arm == "pin" else None
    with Scheduler([registry.find(guest)], f"a {arm} run of {plan.probe.path.name}") as scheduler:
        capture = scheduler.take(Order(plan, arm, Store(captures), pins), progress)
    found = faults(capture)
    reproduced = None
    if source and not found and stored_source(plan, capture, source):
        reproduced = _same_result(source, capture)
    return RunResult(
        capture, found, reproduced, evaluate(plan.probe.spec, [capture], withheld=plan.probe.withheld)
    )


def _same_result(source: Capture, capture: Capture) -> bool:
    workload = capture.request.workload
    if workload.events or workload.leave_out:
        return result_of(source) == result_of(capture)
    return same_outputs(source, capture)
