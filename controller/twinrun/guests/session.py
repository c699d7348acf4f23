"""A conversation with one guest's runner, which serves any number of runs."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

import msgspec

from twinrun.errors import GuestError, InternalError, UsageError
from twinrun.guests import notices
from twinrun.guests.channel import Channel, garbled
from twinrun.guests.registry import Guest, machine_of
from twinrun.guests.waiting import WAITING, BusyError, LeaseSighting, describe_lease, given_token, whoami
from twinrun.progress import Progress, quiet
from twinrun.runner import wire
from twinrun.runner.job import Job
from twinrun.runner.leases import Claim, Seen
from twinrun.runner.record import RunRecord

_CANCEL_SECONDS = 15.0
_GRACE_SECONDS = 900.0
"""The seconds that are allowed for all that a run does outside its steps."""
_LAST_WORDS = {"record", "taken", "answer", "need"}
"""After a message with one of these keys, the runner is idle and waits for the next request."""


class StoppedError(Exception):
    """The work was called off."""


class LeaseLostError(GuestError):
    """The guest no longer counts the session as its holder."""


class Session:
    """Sends requests to one guest's runner. It connects when first used, and again after a failure.

    A `patient` session waits for a busy guest, and any other raises `BusyError`. People who wait for this session
    are told its `purpose`.
    """

    def __init__(self, guest: Guest, purpose: str | None = None, *, patient: bool = True) -> None:
        self.guest, self.purpose, self.patient = guest, purpose, patient
        self.holder = whoami()
        self.token = given_token(machine_of(guest.name))
        """The token of the hold that the session acts under, if there is one."""
        self.tell: Callable[[list[str]], None] = partial(notices.tell, guest.name)
        """Gets the runner's notices about files that may be the user's."""
        self._sighting: LeaseSighting | None = None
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
        """Call off the work, from any thread. Within a heartbeat a run raises `StoppedError`, unless it has just
        finished.
        """
        self._stopping = True

    def connect(self) -> Channel:
        self._channel = self._channel or Channel(self.guest)
        return self._channel

    def _send(self, message: wire.Message, payload: bytes = b"") -> None:
        self.connect().send(message, payload)

    def _receive(self) -> tuple[wire.Message, bytes]:
        """Return the next message and its payload. A message that reports a failure is raised as an error."""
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
        """Send a request that is not a run, and return the runner's answer."""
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
    ) -> RunRecord:
        """Run a job on the guest, and return its record.

        `blobs` has the job's input files by their SHA-256, for a guest that lacks them. A local runner writes the
        capture straight into `folder`. From any other, `keep` gets each file piece by piece. Asking again for a job
        that has finished fetches it, and does not run it twice.
        """
        claim: Claim = {
            "holder": self.holder,
            "purpose": self.purpose or "a run",
            "token": self.token,
            "job": job["id"],
        }
        into = None if self.guest.ssh else str(folder.absolute())
        request = {"op": "run", "job": job, "into": into, "claim": claim}
        allowed = _GRACE_SECONDS + 2 * sum(step["timeout"] for step in job["workload"]["steps"])
        deadline = time.monotonic() + allowed
        uploaded = cancelled = False
        with self._talking():
            replies = self._replies(request, progress, job["id"])
            while True:
                message, payload = next(replies)
                if "record" in message:
                    return msgspec.convert(message["record"], RunRecord)
                if "need" in message:
                    if uploaded:
                        raise UsageError(
                            "An input changed while it was being sent.", "Run again once it is written."
                        )
                    uploaded = True
                    self._upload_needed(message["need"], blobs)
                elif "taken" in message:
                    uploaded = False  # The guest's holder may reset it, and then it needs the files again.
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
        """Yield the replies to a request, and repeat the request whenever the guest is taken or lacks a file."""
        while True:
            if self._stopping and request.get("do") != "release":
                raise StoppedError
            try:
                witnessed = self._sighting.now() if self._sighting else None
                self._send({**request, "witnessed": witnessed})
                message, payload = self._receive()
                while "taken" not in message and "need" not in message:
                    if message:  # Anything but a heartbeat shows that the wait is over.
                        self._sighting = None
                    yield message, payload
                    message, payload = self._receive()
            except LeaseLostError:
                raise
            except GuestError:
                if not self._waits_out_silence():
                    raise
                self.close()
                time.sleep(1)
                yield {"taken": None}, b""
                continue
            yield message, payload
            if "taken" in message:
                self._note_taken(message["taken"], progress, job_id)

    def _waits_out_silence(self) -> bool:
        """Return whether to try a lost guest again, because the holder whom we wait for may be resetting it."""
        return bool(self.patient and self.guest.ssh and self._sighting and self._sighting.explains_silence())

    def _note_taken(self, seen: Seen | None, progress: Progress, job_id: str | None) -> None:
        """Remember and report who has the guest. Raise `BusyError` if this session is not to wait."""
        self._sighting = LeaseSighting(seen) if seen else None
        text = f"{WAITING} {self.guest.name}"
        if seen:
            text += f", held by {describe_lease(seen)}"
        # After a dropped connection the guest may be busy with this very job, which is worth waiting for.
        is_own_job = job_id and seen and seen["lease"].get("job") == job_id
        if not self.patient and not is_own_job:
            raise BusyError(text)
        progress(text)

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        """Hang up after any failure but a refusal, because nobody knows what the runner would say next."""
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
        """Let the guest drop its copy of a capture that is safely stored."""
        if self.guest.ssh:
            with contextlib.suppress(GuestError):
                self._send({"op": "forget", "id": job["id"]})

    def _upload_needed(self, needed: list[str], blobs: Mapping[str, Path]) -> None:
        for sha256 in needed:
            if sha256 not in blobs:
                raise garbled(self.guest, "a request for a file that the job does not have")
            self._upload(sha256, blobs[sha256])

    def _upload(self, sha256: str, path: Path) -> None:
        """Send a file in chunks. An empty chunk marks its end."""
        with path.open("rb") as file:
            first = True
            while True:
                chunk = file.read(wire.CHUNK)
                self._send({"op": "blob", "sha256": sha256, "first": first}, chunk)
                if not chunk:
                    return
                first = False

    def _cancel(self) -> None:
        """Cancel the run, and wait until the runner has ended the program and put the user's files back."""
        deadline = time.monotonic() + _CANCEL_SECONDS
        with contextlib.suppress(GuestError, UsageError):
            if self._channel:
                self._send({"op": "cancel"})
                while time.monotonic() < deadline:
                    message, _ = self._receive()
                    if _LAST_WORDS & message.keys():
                        break
        self.close()
