"""Carries out one order on one guest, and seals its capture in the store."""

import contextlib
import hashlib
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from twinrun.captures.capture import INCOMPLETE, Capture, member
from twinrun.captures.publishable import public_record
from twinrun.captures.store import Store, StoreError
from twinrun.errors import GuestError, TwinrunError, UsageError
from twinrun.guests import reset
from twinrun.guests.channel import garbled
from twinrun.guests.session import Session
from twinrun.guests.waiting import BusyError
from twinrun.probe.withheld import Withheld
from twinrun.progress import Progress, quiet
from twinrun.runner.record import RunRecord
from twinrun.running.decoding import Decoders
from twinrun.running.given_names import with_given_names
from twinrun.running.job import PreparedJob, prepare_job
from twinrun.running.misplaced import MisplacedError, misplaced
from twinrun.running.order import Order
from twinrun.running.users_files import has_users_files, make_durable

_ATTEMPTS = 3


def take(session: Session, order: Order, not_before: float, progress: Progress) -> Capture:
    """Run one fresh process, which starts no sooner than the time `not_before`."""
    if not order.placement.freshly_reset:
        prepared = prepare_job(order, session.guest.name, not_before)
        return _carry_out(session, order, prepared, progress, _ATTEMPTS)
    with reset.freshly_reset(session, session.purpose or "", quiet):
        prepared = prepare_job(order, session.guest.name, not_before)
        # A second attempt would not find the guest freshly reset.
        return _carry_out(session, order, prepared, progress, attempts=1)


def fetch_finished(session: Session, order: Order, job_id: str) -> Capture:
    """Store the run of an earlier job for this order, which the guest finished after the controller had gone."""
    prepared = prepare_job(order, session.guest.name)
    earlier = replace(prepared, job={**prepared.job, "id": job_id})
    return _carry_out(session, order, earlier, quiet, _ATTEMPTS)


def _carry_out(
    session: Session, order: Order, prepared: PreparedJob, progress: Progress, attempts: int
) -> Capture:
    """Run the job, and try again if the infrastructure fails."""
    session.connect()
    name = prepared.request.id
    for attempt in range(1, attempts + 1):
        try:
            capture = _attempt(session, order, prepared, name, progress)
            break
        except GuestError as error:
            if attempt == attempts:
                raise
            progress(f"trying again: {error.cause}")
            name = f"{prepared.request.id}-attempt{attempt + 1}"
    session.forget(prepared.job)
    if not order.allow_misplaced:
        _refuse_misplaced(order, capture)
    return capture


def _attempt(session: Session, order: Order, prepared: PreparedJob, name: str, progress: Progress) -> Capture:
    """Run the job once, into a new folder of this name. If the guest fails, that stays, marked incomplete."""
    store, withheld = order.store, order.plan.probe.withheld
    key = store.key() if withheld else None
    decoders = Decoders(order.plan.probe, order.plan.role)
    folder = store.begin(name)
    try:
        with _withholding(withheld):
            record = _run_into(folder, session, prepared, progress)
        record = with_given_names(folder, record, order.plan.places)
        record = decoders.with_decoded_outputs(folder, record)
        capture = store.seal(folder, prepared.request, public_record(record, withheld, key), key)
        if has_users_files(capture):
            make_durable(capture)  # The guest is about to forget its copy.
        return capture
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
        raise


def _run_into(folder: Path, session: Session, prepared: PreparedJob, progress: Progress) -> RunRecord:
    """Have the runner do the job, and check that the files which a remote one sends back arrive whole."""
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

    record = session.run(prepared.job, prepared.blobs, folder, keep, progress)
    arrived = {name: sha256.hexdigest() for name, sha256 in hashes.items()}
    if session.guest.ssh and arrived != {name: digest["sha256"] for name, digest in record.files.items()}:
        raise GuestError(
            f"The capture from {session.guest.name} did not arrive whole.", "Check the guest's disk."
        )
    return record


def _refuse_misplaced(order: Order, capture: Capture) -> None:
    """Raise an error if a hook is not where the probe says. That is the probe's fault, so no capture is left."""
    found = misplaced(order.plan, capture)
    if not found:
        return
    if not has_users_files(capture):
        shutil.rmtree(capture.folder)
    wrong = found[0]
    subject = wrong.subject if wrong.place is None else f"cannot use {wrong.subject}"
    raise MisplacedError(f"{wrong.line}: {subject}: {wrong.cause}.", wrong.fix)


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
    """Raise the store's own error if it is at fault. A local runner writes straight into it, and fails with it."""
    store.require_room()
    if str(folder.absolute()) in error.cause:
        raise StoreError(f"Cannot write in {store.root}. {error.cause}", "Make room there, and run again.")
