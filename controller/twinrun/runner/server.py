"""Answers one controller. A finished run waits in the spool until the controller has it."""

import contextlib
import json
import queue
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from twinrun.runner import blobs, durable, spool, wire
from twinrun.runner.disk import remove_tree
from twinrun.runner.execute import Execution
from twinrun.runner.files import displaced
from twinrun.runner.inspect_guest import inspect
from twinrun.runner.job import CancelledError, Job, RefusedError
from twinrun.runner.leases import Claim, Leases, LostError, TakenError
from twinrun.runner.record import RunRecord
from twinrun.runner.start_time import seconds_until_start

HEARTBEAT = 1.0
_PATIENCE = 1.0
"""How long a request waits for the guest before the controller hears who has it."""
_UNUSED_SECONDS = 14 * 86400


class Server:
    """Serves the requests that arrive on `reader`, one at a time, until the controller has gone."""

    def __init__(self, home: Path, reader: BinaryIO, writer: BinaryIO) -> None:
        self.home, self._reader, self._writer = home, reader, writer
        self._requests: queue.Queue[tuple[wire.Message, bytes] | None] = queue.Queue(16)
        self._sending = threading.Lock()
        self._cancelled = threading.Event()
        self._gone = threading.Event()
        self._beside_controller = False
        self._leases = Leases(home)
        self._running: Claim | None = None
        """The claim of the run that is going on. It becomes None if that run loses the guest."""
        self._running_lock = threading.Lock()
        self._blobs = blobs.Blobs(home)

    def serve(self) -> None:
        self._write(wire.GREETING)
        self._tidy()
        for work in (self._listen, self._send_heartbeats, self._watch_lease):
            threading.Thread(target=work, daemon=True).start()
        while request := self._requests.get():
            self._answer(*request)

    def _answer(self, message: wire.Message, payload: bytes) -> None:
        """Carry out a request. If that fails, tell the controller in which way."""
        try:
            self._carry_out(message, payload)
        except RefusedError as error:
            self.send({"refused": error.args})
        except TakenError as error:
            self.send({"taken": error.args[0]})
        except LostError:
            self.send({"lost": True})
        except CancelledError:
            self.send({"failed": "the run was cancelled"})
        except OSError as error:
            cause = f"{error.strerror} at {error.filename}." if error.filename else f"{error}."
            self.send({"failed": cause})
        except Exception:
            self.send({"bug": traceback.format_exc()})

    def _carry_out(self, message: wire.Message, payload: bytes) -> None:
        match message["op"]:
            case "run":
                self._run(message)
            case "blob":
                self._blobs.receive(message["sha256"], payload, first=message["first"])
            case "forget":
                remove_tree(self.home / spool.FOLDER / message["id"])
            case "spooled":
                self.send({"answer": sorted(path.name for path in (self.home / spool.FOLDER).iterdir())})
            case "lease":
                self._lease(message)
            case "inspect":
                self.send({"answer": inspect(self.home, message)})
            case unknown:
                raise ValueError(f"no such request: {unknown}")

    def _write(self, data: bytes) -> None:
        with self._sending, contextlib.suppress(OSError):  # With no one listening, the run still finishes.
            self._writer.write(data)
            self._writer.flush()

    def send(self, message: wire.Message, payload: bytes = b"") -> None:
        self._write(wire.encode(message, payload))

    def _listen(self) -> None:
        """Queue the requests as they arrive. A cancellation does not wait its turn."""
        with contextlib.suppress(EOFError, OSError, ValueError):
            while True:
                message, payload = wire.decode(self._reader.read)
                if message["op"] == "cancel":
                    self._cancelled.set()
                    continue
                self._cancelled.clear()
                if message["op"] == "run":
                    self._beside_controller = message["into"] is not None
                self._requests.put((message, payload))
        # A dropped connection may come back for the result. A local controller that is gone will not.
        if self._beside_controller:
            self._cancelled.set()
        self._gone.set()
        self._requests.put(None)

    def _send_heartbeats(self) -> None:
        while not self._gone.wait(HEARTBEAT):
            self.send({})

    def _watch_lease(self) -> None:
        """Cancel a run that has lost the guest. The heartbeat cannot, since it blocks when nobody reads it."""
        while True:
            time.sleep(HEARTBEAT)
            with self._running_lock, contextlib.suppress(OSError):
                if self._running and not self._leases.confirm(self._running["token"]):
                    self._running = None
                    self._cancelled.set()

    def _tidy(self) -> None:
        """Delete the blobs and the spooled runs that have lain unused for two weeks."""
        for name in (blobs.FOLDER, spool.FOLDER):
            (self.home / name).mkdir(exist_ok=True)
            for path in (self.home / name).iterdir():
                with contextlib.suppress(OSError):
                    if time.time() - path.lstat().st_mtime <= _UNUSED_SECONDS:
                        continue
                    if name == spool.FOLDER:
                        spool.abandon(self.home, path)
                    else:
                        remove_tree(path)

    def _lease(self, message: wire.Message) -> None:
        """Take, renew or release a hold as the message asks, and answer with who has the guest now."""
        match message["do"]:
            case "hold":
                self._leases.hold(message["lease"], message["seconds"], self._patience(message))
            case "keep":
                self._leases.keep(message["lease"], message["seconds"])
            case "release":
                self._leases.release(message["token"])
        self.send({"answer": self._leases.current()})

    def _run(self, message: wire.Message) -> None:
        """Execute a job, unless blobs have to be sent first. A local controller names the capture's folder."""
        job: Job = message["job"]
        if need := [name for name in job["blobs"] if not self._blobs.has(name)]:
            self.send({"need": need})
        elif message["into"]:
            with self._guest(message):
                record = self._execute(job, Path(message["into"]))
            self.send({"record": record.as_json()})
        else:
            self._run_through_spool(job, message)

    def _run_through_spool(self, job: Job, message: wire.Message) -> None:
        """Send a job's capture from the spool, and execute the job first unless an earlier connection did."""
        folder = self.home / spool.FOLDER / job["id"]
        done = folder / "record.json"
        if not done.exists():
            # The runner of a dropped connection may finish it while this one waits.
            try:
                with self._guest(message):
                    if not done.exists():
                        self._spool(job, folder, done)
            except TakenError:
                if not done.exists():
                    raise
        self._send_notices()
        self._deliver(folder, json.loads(done.read_bytes()))

    def _spool(self, job: Job, folder: Path, done: Path) -> None:
        """Execute a job into its folder of the spool. The file `done` appears once the capture is whole."""
        spool.begin(self.home, folder, job["workload"])
        try:
            durable.write_bytes(done, json.dumps(self._execute(job, folder).as_json()).encode())
        except BaseException:
            spool.abandon(self.home, folder)
            raise

    def _execute(self, job: Job, folder: Path) -> RunRecord:
        """Execute a job. Raise LostError if the guest did not stay this run's to the end."""
        for name in job["blobs"]:
            blobs.blob_path(self.home, name).touch()
        claim = self._running
        execution = Execution(
            job, self.home, folder, self._cancelled, lambda text: self.send({"progress": text})
        )
        try:
            record = execution.record()
            if not claim or not self._leases.confirm(claim["token"]):
                raise LostError
        except BaseException as error:
            execution.workspace.taken.rescue()
            if isinstance(error, CancelledError) and not self._running:
                raise LostError from None
            raise
        finally:
            self._send_notices()
        return record

    def _send_notices(self) -> None:
        """Say what became of files that may be the user's. If nobody listens, the next controller hears it."""
        if not self._gone.is_set() and (notices := displaced.notices(self.home)):
            self.send({"notices": notices})
            displaced.forget_notices(self.home)

    def _patience(self, message: wire.Message) -> Callable[[], bool]:
        """Return a test of whether this request should give up waiting for the guest."""
        if message.get("witnessed"):
            self._leases.witness(message["witnessed"])
        end = time.monotonic() + _PATIENCE
        return lambda: self._cancelled.is_set() or self._gone.is_set() or time.monotonic() > end

    @contextlib.contextmanager
    def _guest(self, message: wire.Message) -> Iterator[None]:
        """Have the guest alone during the block, which begins no earlier than the job asks."""
        if self._cancelled.wait(seconds_until_start(message["job"], time.time())):
            raise CancelledError
        with self._leases.running(message["claim"], self._patience(message)):
            self._running = message["claim"]
            try:
                yield
            finally:
                with self._running_lock:
                    self._running = None

    def _deliver(self, folder: Path, record: dict[str, Any]) -> None:
        """Send the files of a finished job, and then its record as the spool has it."""
        for name in record["files"]:
            with (folder / name).open("rb") as file:
                while True:
                    chunk = file.read(wire.CHUNK)
                    self.send({"file": name}, chunk)
                    if len(chunk) < wire.CHUNK:
                        break
        self.send({"record": record})
