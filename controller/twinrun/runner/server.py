"""Answers one controller. A finished run waits in the spool until the controller has it."""

import contextlib
import hashlib
import json
import os
import queue
import threading
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from twinrun.runner import lock, wire
from twinrun.runner.execute import Execution
from twinrun.runner.job import CancelledError, Job, Record, RefusedError
from twinrun.runner.workspace import remove_tree

HEARTBEAT = 1.0
_BUSY_DEADLINE = 3600
_UNUSED_FOR = 14 * 86400


class Server:
    def __init__(self, home: Path, reader: BinaryIO, writer: BinaryIO) -> None:
        self.home, self._reader, self._writer = home, reader, writer
        self._requests: queue.Queue[tuple[wire.Message, bytes] | None] = queue.Queue(16)
        self._sending = threading.Lock()
        self._cancelled = threading.Event()
        self._gone = threading.Event()
        self._beside_controller = False

    def serve(self) -> None:
        self._write(wire.GREETING)
        self._tidy()
        threading.Thread(target=self._listen, daemon=True).start()
        threading.Thread(target=self._beat, daemon=True).start()
        handlers = {"run": self._run, "blob": self._blob, "forget": self._forget}
        while request := self._requests.get():
            message, payload = request
            try:
                handlers[message["op"]](message, payload)
            except RefusedError as error:
                self.send({"refused": error.args})
            except CancelledError:
                self.send({"failed": "the run was cancelled"})
            except OSError as error:
                self.send({"failed": str(error)})
            except Exception:
                self.send({"failed": traceback.format_exc()})

    def _write(self, data: bytes) -> None:
        with self._sending, contextlib.suppress(OSError):  # With no one listening, the run still finishes.
            self._writer.write(data)
            self._writer.flush()

    def send(self, message: wire.Message, payload: bytes = b"") -> None:
        self._write(wire.encode(message, payload))

    def _listen(self) -> None:
        with contextlib.suppress(EOFError, OSError, ValueError):
            while True:
                message, payload = wire.decode(self._reader.read)
                if message["op"] == "cancel":
                    self._cancelled.set()
                    continue
                if message["op"] == "run":
                    self._cancelled.clear()
                    self._beside_controller = message["into"] is not None
                self._requests.put((message, payload))
        # A dropped connection may come back for the result. A local controller that is gone will not.
        if self._beside_controller:
            self._cancelled.set()
        self._gone.set()
        self._requests.put(None)

    def _beat(self) -> None:
        while not self._gone.wait(HEARTBEAT):
            self.send({})

    def _tidy(self) -> None:
        for name in ("blobs", "spool"):
            (self.home / name).mkdir(exist_ok=True)
            for path in (self.home / name).iterdir():
                with contextlib.suppress(OSError):
                    if time.time() - path.stat().st_mtime > _UNUSED_FOR:
                        remove_tree(path) if path.is_dir() else path.unlink()

    def _blob(self, message: wire.Message, payload: bytes) -> None:
        path = self.home / "blobs" / message["sha256"]
        draft = path.with_suffix(f".{os.getpid()}")
        if message["first"]:
            self._hash = hashlib.sha256()
        with draft.open("wb" if message["first"] else "ab") as file:
            file.write(payload)
        self._hash.update(payload)
        if not payload:
            draft.replace(path) if self._hash.hexdigest() == path.name else draft.unlink()

    def _forget(self, message: wire.Message, _: bytes) -> None:
        remove_tree(self.home / "spool" / message["id"])

    def _run(self, message: wire.Message, _: bytes) -> None:
        job: Job = message["job"]
        if need := [name for name in job["blobs"] if not (self.home / "blobs" / name).exists()]:
            self.send({"need": need})
            return
        if message["into"]:
            with self._guest(job):
                self.send({"record": self._execute(job, Path(message["into"]))})
            return
        folder = self.home / "spool" / job["id"]
        done = folder / "record.json"
        with self._guest(job):
            if not done.exists():
                remove_tree(folder)
                folder.mkdir()
                try:
                    (folder / "draft").write_text(json.dumps(self._execute(job, folder)))
                except BaseException:
                    remove_tree(folder)
                    raise
                (folder / "draft").replace(done)
        self._deliver(folder, json.loads(done.read_bytes()))

    def _execute(self, job: Job, folder: Path) -> Record:
        for name in job["blobs"]:
            (self.home / "blobs" / name).touch()
        return Execution(
            job, self.home, folder, self._cancelled, lambda text: self.send({"progress": text})
        ).record()

    @contextlib.contextmanager
    def _guest(self, job: Job) -> Iterator[None]:
        """Has the guest alone, no earlier than the job asks."""
        deadline = time.monotonic() + _BUSY_DEADLINE
        self._cancelled.wait(min(max(job["not_before"] - time.time(), 0), 2))
        while self._cancelled.is_set() or not (held := lock.try_lock(self.home / "lock")):
            if self._cancelled.wait(0.02) or self._gone.is_set():
                raise CancelledError
            if time.monotonic() > deadline:
                raise TimeoutError(f"another run has held the guest for over {_BUSY_DEADLINE} s")
            self.send({"progress": "waiting for another run on this guest"})
        with held:
            held.truncate(0)
            held.write(b"%d" % os.getpid())
            held.flush()
            yield

    def _deliver(self, folder: Path, record: Record) -> None:
        for name in record["files"]:
            with (folder / name).open("rb") as file:
                while True:
                    self.send({"file": name}, chunk := file.read(wire.CHUNK))
                    if len(chunk) < wire.CHUNK:
                        break
        self.send({"record": record})
