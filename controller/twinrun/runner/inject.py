"""Puts the agent into a process."""

import json
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import frida

from twinrun.runner.job import Instrument, RunFailedError
from twinrun.runner.rings import Rings

DEADLINE = 120.0
FRIDA_ERRORS = tuple(
    value for value in vars(frida).values() if isinstance(value, type) and issubclass(value, Exception)
)
_agents: dict[Path, tuple[bytes, str]] = {}


def _agent(session: frida.Session, blob: Path) -> tuple[bytes, str]:
    """The script as bytecode, which loads several times faster than its source, and the recorder's C."""
    if blob not in _agents:
        parts = json.loads(blob.read_bytes())
        _agents[blob] = session.compile_script(parts["script"], name="twinrun"), parts["recorder"]
    return _agents[blob]


def let_go(script: frida.Script) -> None:
    """A script's native half holds two of its methods, so it would never be collected."""
    script._impl.off("message", script._on_message)
    script._impl.off("destroyed", script._on_destroyed)


class Injection:
    """Holds the agent in place for as long as the process lives."""

    def __init__(self) -> None:
        self.faults: list[str] = []
        self._pid = 0
        self._detached = threading.Event()
        self._script: frida.Script | None = None
        self._session: frida.Session | None = None

    def start(
        self, pid: int, blob: Path, instrument: Instrument, rings: Rings, kill: Callable[[], None]
    ) -> None:
        # Frida's calls have no deadline, but they all return when the process dies.
        watchdog = threading.Timer(DEADLINE, kill)
        watchdog.start()
        self._pid = pid
        try:
            # The rings need no flush at exit, so Frida need not hold the program there.
            self._session = frida.attach(pid, exit_monitor=False)
            self._session.on("detached", self._on_detached)
            bytecode, recorder = _agent(self._session, blob)
            self._script = self._session.create_script_from_bytes(bytecode)
            self._script.on("message", self._on_message)
            self._script.load()
            memory = {
                "name": rings.name,
                "size": rings.size,
                "tallies": rings.tallies,
                "cursors": rings.cursors,
            }
            process = {"name": "program", "token": "0", "first": True, "is_target": True}
            state = self._script.exports_sync.start(
                {**instrument, "memory": memory, "recorder": recorder, "process": process}
            )
            if state == "pending":
                # Frida answers before its thread has ended its transaction, and until then a hook on a module
                # that has just loaded would not take effect. Loading a script waits for that thread.
                barrier = self._session.create_script("")
                barrier.load()
                let_go(barrier)
        except FRIDA_ERRORS as error:
            cause = f"it took over {DEADLINE:g} s" if watchdog.finished.is_set() else str(error)
            raise RunFailedError(f"Frida could not instrument the program: {cause}") from None
        finally:
            watchdog.cancel()
            rings.unlink()
        if state == "wrong":
            raise RunFailedError("a hook could not be placed")

    def _on_message(self, message: Any, _: bytes | None) -> None:
        if message["type"] == "error":
            self.faults.append(f"the agent failed: {message['description']}")

    def _on_detached(self, reason: str, _: object) -> None:
        # Frida reports an exec as the end of the process, but a dead process has no executable.
        if reason == "process-replaced" or Path(f"/proc/{self._pid}/exe").exists():
            self.faults.append(
                "the program replaced itself (exec) or closed Frida's files, and lost its hooks"
            )
        self._detached.set()

    def close(self) -> None:
        """Call it when the process is dead."""
        if self._session:
            self._detached.wait(5)
            self._session.off("detached", self._on_detached)
        if self._script:
            let_go(self._script)
        self._script = self._session = None
