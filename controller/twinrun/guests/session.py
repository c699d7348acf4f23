"""A conversation with one guest's runner, which serves any number of runs."""

import contextlib
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

from twinrun.errors import GuestError, UsageError
from twinrun.guests.connect import open_link
from twinrun.guests.link import Link
from twinrun.guests.registry import Guest
from twinrun.runner import wire
from twinrun.runner.job import Job, Record

SILENCE = 60.0
"""The runner speaks every second, so a guest that says nothing for this long is frozen."""
_STARTUP = 180.0
_CANCEL = 15.0
_GRACE = 900.0
"""For all that a run does outside its steps."""
_NOISE = 1 << 20


class Session:
    """Connects when first used, and again after a failure."""

    def __init__(self, guest: Guest) -> None:
        self.guest = guest
        self._link: Link | None = None
        self._buffer = bytearray()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._link:
            self._link.close()
        self._link = None
        self._buffer.clear()

    def connect(self) -> Link:
        if self._link is None:
            link = open_link(self.guest)
            try:
                while (at := self._buffer.find(wire.GREETING)) < 0:
                    if len(self._buffer) > _NOISE:
                        raise self._garbled("no greeting")
                    self._buffer += link.read(_STARTUP)
            except BaseException:
                link.close()
                self._buffer.clear()
                raise
            del self._buffer[: at + len(wire.GREETING)]
            self._link = link
        return self._link

    def send(self, message: wire.Message, payload: bytes = b"") -> None:
        self.connect().write(wire.encode(message, payload), SILENCE)

    def receive(self) -> tuple[wire.Message, bytes]:
        """The next message. A heartbeat is an empty one."""
        link = self.connect()

        def read(size: int) -> bytes:
            while len(self._buffer) < size:
                self._buffer += link.read(SILENCE)
            data = bytes(self._buffer[:size])
            del self._buffer[:size]
            return data

        try:
            message, payload = wire.decode(read)
        except (ValueError, RecursionError) as error:
            raise self._garbled(error) from None
        if "refused" in message:
            raise UsageError(*map(str, message["refused"]))
        if "failed" in message:
            raise GuestError(
                f"The runner on {self.guest.name} failed: {message['failed']}",
                "Put that right on the guest, and run again.",
            )
        return message, payload

    def run(
        self,
        job: Job,
        blobs: Mapping[str, Path],
        folder: Path,
        keep: Callable[[str, bytes], None],
        progress: Callable[[str], None],
    ) -> Record:
        """A local runner writes into `folder`; from another, `keep` gets each file piece by piece.

        Asking again for a job that has finished fetches it, and does not run it twice.
        """
        request = {"op": "run", "job": job, "into": None if self.guest.ssh else str(folder.absolute())}
        deadline = time.monotonic() + _GRACE + 2 * sum(step["timeout"] for step in job["workload"]["steps"])
        sent = False
        try:
            self.send(request)
            while True:
                message, payload = self.receive()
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
                        self._upload(sha256, blobs[sha256])
                    self.send(request)
                elif "file" in message:
                    keep(message["file"], payload)
                elif "progress" in message:
                    progress(str(message["progress"]))
                if message:
                    deadline = max(deadline, time.monotonic() + _GRACE)
                elif time.monotonic() > deadline:
                    raise GuestError(
                        f"The runner on {self.guest.name} is stuck.", "Restart the guest, and run again."
                    )
        except KeyboardInterrupt:
            self._cancel()
            raise
        except (ValueError, LookupError, TypeError) as error:
            self.close()
            raise self._garbled(error) from None
        except (GuestError, OSError):
            self.close()
            raise

    def forget(self, job: Job) -> None:
        """Lets the guest drop its copy of a capture that is safely stored."""
        if self.guest.ssh:
            with contextlib.suppress(GuestError):
                self.send({"op": "forget", "id": job["id"]})

    def _upload(self, sha256: str, path: Path) -> None:
        with path.open("rb") as file:
            first = True
            while True:
                chunk = file.read(wire.CHUNK)
                self.send({"op": "blob", "sha256": sha256, "first": first}, chunk)
                if not chunk:
                    return
                first = False

    def _cancel(self) -> None:
        """Waits until the runner has ended the program and put the user's files back."""
        deadline = time.monotonic() + _CANCEL
        with contextlib.suppress(GuestError, UsageError):
            if self._link:
                self.send({"op": "cancel"})
                while "record" not in self.receive()[0] and time.monotonic() < deadline:
                    pass
        self.close()

    def _garbled(self, cause: object) -> GuestError:
        name = self.guest.name
        return GuestError(f"{name} sent what no runner would: {cause}.", f"Run `twinrun guest setup {name}`.")
