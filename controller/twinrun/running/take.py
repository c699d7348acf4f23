"""Takes one run: the step that every command with a probe is built from."""

import contextlib
import copy
import hashlib
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from twinrun.captures.capture import INCOMPLETE, Capture, member
from twinrun.captures.publishable import labelled_publicly, public_record, public_workload
from twinrun.captures.request import ProbeOnRecord, Request
from twinrun.captures.store import Store, StoreError, new_id
from twinrun.errors import GuestError, TwinrunError, UsageError
from twinrun.guests.channel import garbled
from twinrun.guests.session import Session
from twinrun.guests.waiting import BusyError
from twinrun.probe.plan import Plan, digest_of
from twinrun.probe.withheld import Withheld
from twinrun.progress import Progress, quiet
from twinrun.runner.job import STREAMS, Arm, Instrument, Job, Record, Workload
from twinrun.running.agent_bundle import agent_blob
from twinrun.running.describe import describe
from twinrun.running.misplaced import misplaced
from twinrun.running.pins import Pins

ATTEMPTS = 3
_BARE_WAIT = 1.0


def take(
    session: Session,
    store: Store,
    plan: Plan,
    arm: Arm,
    pins: Pins | None = None,
    *,
    not_before: float = 0.0,
    pace: Sequence[float] = (),
    progress: Progress = quiet,
    label: str | None = None,
    job_id: str | None = None,
    described: ProbeOnRecord | None = None,
    attempts: int = ATTEMPTS,
    strict: bool = True,
) -> Capture:
    """One fresh process. `pace` is how long each step took in a logged run.

    `label` goes into the capture's name. `job_id` names an earlier job, which the guest may have finished.
    `described` is `describe(probe)`, from where the probe's files are. Unless `strict`, a wrong place is no error.

    A failure of the infrastructure is tried again. Each failed attempt stays in the store, marked incomplete.
    """
    instrument = pins.instrument if arm == "pin" and pins else plan.instrument
    hooked = arm != "bare" and bool(instrument["hooks"])
    withheld = plan.probe.withheld
    kind = f"control-{arm}" if plan.role == "control" else arm
    request = Request(
        id=new_id(label or f"{plan.probe.path.stem}-{kind}"),
        probe=described or describe(plan.probe),
        role=plan.role,
        arm=arm,
        guest=session.guest.name,
        workload=public_workload(plan.workload, withheld),
        instrument=instrument if hooked else None,
        pins=pins.origin if arm == "pin" and pins else None,
        setup=setup_of(plan.workload, arm, instrument) if hooked else setup_of(plan.workload, "bare", None),
    )
    blobs = dict(plan.blobs)
    agent = None
    if hooked:
        agent, path = agent_blob()
        blobs[agent] = path
    job: Job = {
        "id": job_id or request.id,
        "workload": _paced(labelled_publicly(plan.workload, withheld), pace),
        "instrument": request.instrument,
        "agent": agent,
        "blobs": list(blobs),
        "not_before": not_before,
        "temporary": store.temporary,
    }
    purpose = f"a {arm} run of {plan.probe.path.name}"
    session.connect()
    key = store.key() if withheld else None
    for attempt in range(1, attempts + 1):
        folder = store.begin(request.id + f"-attempt{attempt}" * (attempt > 1))
        try:
            with _withholding(withheld):
                record = _fetch(session, job, blobs, folder, progress, purpose)
            capture = store.seal(folder, request, public_record(record, withheld), key)
        except (UsageError, BusyError):
            shutil.rmtree(folder)
            raise
        except OSError as error:
            raise StoreError.at(folder, error) from None
        except GuestError as error:
            with contextlib.suppress(OSError):
                (folder / INCOMPLETE).write_text(f"{error.cause}\n", "utf-8")
            if not session.guest.ssh:
                _blame_store(store, folder, error)
            if attempt == attempts:
                raise
            progress(f"trying again: {error.cause}")
        else:
            break
    session.forget(job)
    # A hook that is not where the probe says is the probe's fault, so it is an error and leaves no capture.
    for wrong in misplaced(plan, capture) if strict else ():
        if not _has_users_files(capture):
            shutil.rmtree(capture.folder)
        subject = wrong.subject if wrong.place is None else f"cannot use {wrong.subject}"
        raise UsageError(f"{wrong.line}: {subject}: {wrong.cause}.", wrong.fix)
    return capture


def _has_users_files(capture: Capture) -> bool:
    """Return whether the capture may hold the only copy of something from one of the user's folders."""
    names = [name for name in capture.outputs if name not in STREAMS]
    if capture.request.workload.directory:
        return bool(names)
    return any(name.startswith("outside/") for name in names)


@contextlib.contextmanager
def _withholding(withheld: Withheld) -> Iterator[None]:
    """Take the withheld values out of the runner's errors, which may quote the command or a path."""
    try:
        yield
    except TwinrunError as error:
        if not withheld:
            raise
        raise type(error)(withheld.from_prose(error.cause), withheld.from_prose(error.fix)) from None


def _blame_store(store: Store, folder: Path, error: GuestError) -> None:
    """A local runner writes straight into the store, so a failure of the store arrives as the runner's."""
    store.require_room()
    if str(folder.absolute()) in error.cause:
        raise StoreError(f"Cannot write in {store.root}. {error.cause}", "Make room there, and run again.")


def setup_of(workload: Workload, arm: Arm, instrument: Instrument | None) -> str:
    """Without the time-outs, since a longer one does not make a new history."""
    steps = [[step["do"], step["settings"]] for step in workload["steps"]]
    return digest_of([{**workload, "steps": steps}, arm, _as_hashed(instrument) or False])


def _as_hashed(instrument: Instrument | None) -> Instrument | None:
    """Leave out `untyped`. It only keeps more of a register, so a run that was taken without it is the same run."""
    if not instrument:
        return None
    hooks = []
    for hook in instrument["hooks"]:
        # A pin's values may be many, so they are not copied.
        hashed = copy.copy(hook)
        hashed["entry"], hashed["exit"] = copy.deepcopy((hook["entry"], hook["exit"]))
        for phase in filter(None, [hashed["entry"], hashed["exit"]]):
            for field in phase["fields"]:
                field.pop("untyped", None)
        hooks.append(hashed)
    return {**instrument, "hooks": hooks}


def _paced(workload: Workload, pace: Sequence[float]) -> Workload:
    paced = copy.copy(workload)
    paced["steps"] = copy.deepcopy(workload["steps"])
    for number, step in enumerate(paced["steps"]):
        if step["do"] == "wait_hook" and step["settings"]["bare"] is None:
            step["settings"]["bare"] = 2 * pace[number] + 0.1 if number < len(pace) else _BARE_WAIT
    return paced


def _fetch(
    session: Session, job: Job, blobs: dict[str, Path], folder: Path, progress: Progress, purpose: str
) -> Record:
    hashes: dict[str, Any] = {}

    def keep(name: str, data: bytes) -> None:
        try:
            path = member(folder, name)
        except ValueError as error:
            raise garbled(session.guest, error) from None
        if name not in hashes:
            hashes[name] = hashlib.sha256()
            path.parent.mkdir(parents=True, exist_ok=True)
        hashes[name].update(data)
        with path.open("ab") as file:
            file.write(data)

    record = session.run(job, blobs, folder, keep, progress, purpose)
    arrived = {name: sha256.hexdigest() for name, sha256 in hashes.items()}
    if session.guest.ssh and arrived != {name: digest["sha256"] for name, digest in record["files"].items()}:
        raise GuestError(
            f"The capture from {session.guest.name} did not arrive whole.", "Check the guest's disk."
        )
    return record
