"""Turns an order into the job that a runner gets, and the request that its capture records."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from twinrun.captures.publishable import labelled_publicly, public_workload
from twinrun.captures.request import Request
from twinrun.captures.store import new_id
from twinrun.runner.job import Job, Workload
from twinrun.running.agent_bundle import agent_blob
from twinrun.running.order import Order
from twinrun.running.setup_digest import setup_of

_BARE_WAIT = 1.0
"""The seconds that a bare run waits in place of a hook, if no logged run has shown how long that takes."""


@dataclass(frozen=True)
class PreparedJob:
    """An order that is ready for one guest."""

    request: Request
    job: Job
    blobs: dict[str, Path]
    """The files that the guest may ask for, by their SHA-256."""


def prepare_job(order: Order, guest: str, not_before: float = 0.0) -> PreparedJob:
    """Return the job for a run that is about to be taken. `not_before` is the earliest time that it may start."""
    plan, request = order.plan, _request_for(order, guest)
    blobs = dict(plan.blobs)
    agent = None
    if request.instrument:
        agent, path = agent_blob()
        blobs[agent] = path
    job: Job = {
        "id": request.id,
        "workload": _paced(labelled_publicly(plan.workload, plan.probe.withheld), order.pace),
        "instrument": request.instrument,
        "agent": agent,
        "blobs": list(blobs),
        "not_before": not_before,
    }
    if order.placement.second is not None:
        job["second"] = order.placement.second
    return PreparedJob(request, job, blobs)


def _request_for(order: Order, guest: str) -> Request:
    plan, arm = order.plan, order.arm
    pins = order.pins if arm == "pin" else None
    instrument = pins.instrument if pins else plan.instrument
    hooked = arm != "bare" and (plan.probe.spec.is_instrumented or "trace" in instrument)
    kind = f"control-{arm}" if plan.role == "control" else arm
    return Request(
        id=new_id(order.label or f"{plan.probe.path.stem}-{kind}"),
        probe=order.described,
        role=plan.role,
        arm=arm,
        guest=guest,
        workload=public_workload(plan.workload, plan.probe.withheld),
        instrument=instrument if hooked else None,
        pins=pins.origin if pins else None,
        setup=setup_of(plan.workload, arm, instrument) if hooked else setup_of(plan.workload, "bare", None),
    )


def _paced(workload: Workload, pace: Sequence[float]) -> Workload:
    """Return the workload with a time for each `wait_hook` that has none: twice what a logged run needed."""
    paced = copy.copy(workload)
    paced["steps"] = copy.deepcopy(workload["steps"])
    for number, step in enumerate(paced["steps"]):
        if step["do"] == "wait_hook" and step["settings"]["bare"] is None:
            step["settings"]["bare"] = 2 * pace[number] + 0.1 if number < len(pace) else _BARE_WAIT
    return paced
