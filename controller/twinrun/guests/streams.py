"""Makes a link to a runner out of any blocking streams.

Threads do the waiting, because a Windows pipe cannot be selected, and paramiko's writes to a frozen machine never
time out.
"""

import contextlib
import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass

from twinrun.errors import GuestError

CHUNK = 1 << 20
_CHUNKS_AHEAD = 16  # Beyond these the runner waits, so a large capture does not pile up in memory.
_ERROR_BYTES_KEPT = 4000
_LAST_WORDS_SECONDS = 5


@dataclass(frozen=True)
class Streams:
    """One process's standard streams. Each call may block. A read gives b"" at the end."""

    read: Callable[[], bytes]
    read_errors: Callable[[], bytes]
    write: Callable[[bytes], object]
    end_input: Callable[[], object]
    status: Callable[[], int | None]  # Waits for the exit status. None if the connection went first.


class StreamLink:
    """A `RunnerLink` with a thread for each of the runner's output, its errors and its input."""

    def __init__(self, guest: str, streams: Streams) -> None:
        self.release: Callable[[], object] = lambda: None  # Frees what carries the streams.
        self._guest = guest
        self._streams = streams
        self._incoming: queue.Queue[bytes] = queue.Queue(_CHUNKS_AHEAD)
        self._outgoing: queue.SimpleQueue[tuple[bytes, queue.SimpleQueue[bool]] | None] = queue.SimpleQueue()
        self._unread = b""
        self._errors = b""
        self._status: int | None = None
        self._ended = False
        self._broken = False
        self._closed = False
        self._reader = _start(self._receive)
        self._watcher = _start(self._watch)
        _start(self._send)

    def read(self, timeout: float) -> bytes:
        data, self._unread = self._unread, b""
        if not data and not (self._ended or self._closed):
            try:
                data = self._incoming.get(timeout=max(timeout, 0))
            except queue.Empty:
                raise self._frozen(f"sent nothing for {timeout:g} s") from None
        if not data:
            self._ended = True
            raise self._gone()
        return data

    def unread(self, data: bytes) -> None:
        """Make `data` the next thing that `read` returns."""
        self._unread = data + self._unread

    def write(self, data: bytes, timeout: float) -> None:
        if self._closed:
            raise self._gone()
        result: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._outgoing.put((data, result))
        try:
            if not result.get(timeout=max(timeout, 0)):
                raise self._gone()
        except queue.Empty:
            raise self._frozen(f"did not take its input within {timeout:g} s") from None

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self._outgoing.put(None)
        with contextlib.suppress(queue.Empty):
            while True:
                self._incoming.get_nowait()
        _start(self._release)

    def _receive(self) -> None:
        """Queue the runner's output, and then b"" for its end."""
        try:
            while data := self._streams.read():
                if not self._closed:
                    self._incoming.put(data)
        except (OSError, EOFError):
            self._broken = True
        finally:
            self._incoming.put(b"")

    def _watch(self) -> None:
        """Keep the end of the runner's standard error, and then wait for its exit status."""
        with contextlib.suppress(OSError, EOFError):
            while data := self._streams.read_errors():
                self._errors = (self._errors + data)[-_ERROR_BYTES_KEPT:]
        self._status = self._streams.status()

    def _send(self) -> None:
        """Write what `write` has queued and tell it whether that worked, until `close` queues None."""
        while item := self._outgoing.get():
            data, result = item
            try:
                self._streams.write(data)
                result.put(True)
            except (OSError, EOFError):
                result.put(False)
        with contextlib.suppress(OSError, EOFError):
            self._streams.end_input()

    def _release(self) -> None:
        # Hanging up at once could lose what was last written.
        self._reader.join(_LAST_WORDS_SECONDS)
        self.release()

    def _gone(self) -> GuestError:
        """Return the error for a runner that can no longer be reached."""
        if self._closed:
            return GuestError(f"The link to {self._guest} is closed.", "Open another.")
        if not self._broken:  # No exit status will come over a broken connection.
            self._watcher.join(_LAST_WORDS_SECONDS)
        if self._status is None:
            return self._error(f"The connection to the runner on {self._guest} was lost.")
        return self._error(f"The runner on {self._guest} exited with status {self._status}.")

    def _frozen(self, what: str) -> GuestError:
        return self._error(f"The runner on {self._guest} {what}.")

    def _error(self, cause: str) -> GuestError:
        if errors := self._errors.decode(errors="replace").strip():
            cause += f" Its last words:\n{errors}"
        return GuestError(cause, "Check that the guest is up with `twinrun guest list`, then try again.")


def _start(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True, name=f"link{work.__name__}")
    thread.start()
    return thread
