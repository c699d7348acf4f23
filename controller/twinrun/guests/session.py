"""A conversation with one guest's runner, which serves any number of runs."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

from twinrun.errors import GuestError, InternalError, UsageError
from twinrun.guests import notices
from twinrun.guests.channel import Channel, garbled
from twinrun.guests.registry import Guest
from twinrun.guests.waiting import WAITING, BusyError, Sighting, describe_lease, given_token, whoami
from twinrun.progress import Progress, quiet
from twinrun.runner import wire
from twinrun.runner.job import Job, Record
from twinrun.runner.leases import Claim

_CANCEL = 15.0
_GRACE = 900.0
"""For all that a run does outside its steps."""
_LAST_WORDS = {"record", "taken", "answer", "need"}


class StoppedError(Exception):
    """The work was called off."""


class LeaseLostError(GuestError):
    """The guest no longer counts the session as its holder."""


class Session:
    """Connects when first used, and again after a failure.

    A busy guest is waited for if the session is `patient`. Others are told its `purpose`.
    """

    def __init__(self, guest: Guest, purpose: str | None = None, *, patient: bool = True) -> None:
        self.guest, self.purpose, self.patient = guest, purpose, patient
        self.holder = whoami()
        self.token = given_token(guest.name)
        """Of the hold that it acts under."""
        self.tell: Callable[[list[str]], None] = partial(notices.tell, guest.name)
        """Gets the runner's notices about files that may be the user's."""
        self._sighting: Sighting | None = None
        self._stopping = False
        self._channel: Channel | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._channel:
            self._channel.close()
        self._channel = None

    def stop(self) -> None:
        """From any thread: within a heartbeat, the run raises StoppedError unless it has just finished."""
        self._stopping = True

    def connect(self) -> Channel:
        self._channel = self._channel or Channel(self.guest)
        return self._channel

    def _send(self, message: wire.Message, payload: bytes = b"") -> None:
        self.connect().send(message, payload)

    def _receive(self) -> tuple[wire.Message, bytes]:
        """The next message, unless it is a failure."""
        message, payload = self.connect().receive()
        if "notices" in message:
            self.tell(message["notices"])
        if "refused" in message:
            raise UsageError(*map(str, message["refused"]))
        if "lost" in message:
            raise LeaseLostError(
                f"The lease on {self.guest.name} has expired, was released, or went back to the holder that reset it.",
                "Hold the guest again, or unset TWINRUN_LEASE." if self.token else "Run again.",
            )
        if "bug" in message:
            raise InternalError.traced(f"In the runner on {self.guest.name}: {message['bug']}")
        if "failed" in message:
            raise GuestError(
                f"The runner on {self.guest.name} failed: {message['failed']}",
                "Put that right on the guest, and run again.",
            )
        return message, payload

    def ask(self, request: wire.Message, progress: Progress = quiet) -> Any:
        """The runner's answer to a request that is not a run."""
        with self._talking():
            return next(
                message["answer"] for message, _ in self._replies(request, progress) if "answer" in message
            )

    def run(
        self,
        job: Job,
        blobs: Mapping[str, Path],
        folder: Path,
        keep: Callable[[str, bytes], None],
        progress: Progress,
        purpose: str = "a run",
    ) -> Record:
        """A local runner writes into `folder`; from another, `keep` gets each file piece by piece.

        Asking again for a job that has finished fetches it, and does not run it twice.
        """
        claim: Claim = {
            "holder": self.holder,
            "purpose": self.purpose or purpose,
            "token": self.token,
            "job": job["id"],
        }
        into = None if self.guest.ssh else str(folder.absolute())
        request = {"op": "run", "job": job, "into": into, "claim": claim}
        allowed = _GRACE + 2 * sum(step["timeout"] for step in job["workload"]["steps"])
        deadline = time.monotonic() + allowed
        sent = cancelled = False
        with self._talking():
            replies = self._replies(request, progress, job["id"])
            while True:
                message, payload = next(replies)
                if "record" in message:
                    record: Record = message["record"]
                    return record
                if "need" in message:
                    if sent:
                        raise UsageError(
                            "An input changed while it was being sent.", "Run again once it is written."
                        )
                    sent = True
                    for sha256 in message["need"]:
                        if sha256 not in blobs:
                            raise garbled(self.guest, "a request for a file that the job does not have")
                        self._upload(sha256, blobs[sha256])
                elif "taken" in message:
                    sent = False  # Its holder may reset it.
                elif "file" in message:
                    keep(message["file"], payload)
                elif "progress" in message:
                    progress(str(message["progress"]))
                if self._stopping and not cancelled:
                    cancelled = True
                    self._send({"op": "cancel"})
                if message:
                    deadline = time.monotonic() + allowed
                elif time.monotonic() > deadline:
                    raise GuestError(
                        f"The runner on {self.guest.name} is stuck.", "Restart the guest, and run again."
                    )

    def _replies(
        self, request: wire.Message, progress: Progress, job_id: str | None = None
    ) -> Iterator[tuple[wire.Message, bytes]]:
        """Makes the request again for as long as the runner is taken, or lacks a file."""
        while True:
            if self._stopping and request.get("do") != "release":
                raise StoppedError
            try:
                self._send({**request, "witnessed": self._sighting and self._sighting.now()})
                while not {"taken", "need"} & (reply := self._receive())[0].keys():
                    self._sighting = None if reply[0] else self._sighting
                    yield reply
            except LeaseLostError:
                raise
            except GuestError:
                if not (
                    self.patient and self.guest.ssh and self._sighting and self._sighting.explains_silence()
                ):
                    raise
                self.close()
                time.sleep(1)
                yield {"taken": None}, b""
                continue
            yield reply
            if "taken" in reply[0]:
                seen = reply[0]["taken"]
                self._sighting = seen and Sighting(seen)
                text = f"{WAITING} {self.guest.name}" + (f", held by {describe_lease(seen)}" if seen else "")
                # The run of a connection that dropped is this very job, and so worth waiting for.
                if not self.patient and not (job_id and seen and seen["lease"].get("job") == job_id):
                    raise BusyError(text)
                progress(text)

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        """After any failure but a refusal, nobody knows what the runner will say next."""
        try:
            yield
        except KeyboardInterrupt:
            self._cancel()
            raise
        except (GuestError, OSError):
            self.close()
            if self._stopping:
                raise StoppedError from None
            raise
        except (UsageError, StoppedError):
            raise
        except Exception:
            self.close()
            raise

    def forget(self, job: Job) -> None:
        """Lets the guest drop its copy of a capture that is safely stored."""
        if self.guest.ssh:
            with contextlib.suppress(GuestError):
                self._send({"op": "forget", "id": job["id"]})

    def _upload(self, sha256: str, path: Path) -> None:
        with path.open("rb") as file:
            first = True
            while True:
                chunk = file.read(wire.CHUNK)
                self._send({"op": "blob", "sha256": sha256, "first": first}, chunk)
                if not chunk:
                    return
                first = False

    def _cancel(self) -> None:
        """Waits until the runner has ended the program and put the user's files back."""
        deadline = time.monotonic() + _CANCEL
        with contextlib.suppress(GuestError, UsageError):
            if self._channel:
                self._send({"op": "cancel"})
                while not _LAST_WORDS & self._receive()[0].keys() and time.monotonic() < deadline:
                    pass
        self.close()
