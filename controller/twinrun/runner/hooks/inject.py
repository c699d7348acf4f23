"""Puts the agent into a process."""

import json
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

import frida

from twinrun.runner.frida_calls import FRIDA_ERRORS, attach, let_go
from twinrun.runner.hooks.rings import Rings
from twinrun.runner.job import NOT_INSTRUMENTED, Instrument, RunFailedError

DEADLINE = 120.0
"""How many seconds Frida gets to hook one process."""
_FORGETTING_SECONDS = 5.0
_TOKEN_SIZE, _NAME_OFFSET, _LONGEST_NAME = 8, 24, 4000
"""The layout of `Identity` in agent/recorder/recorder.c."""


class _Agent(NamedTuple):
    bytecode: bytes
    """The script, which in this form loads several times faster than from its source."""
    recorder: str
    """The recorder's C."""
    tracer: str
    """The C that a traced run needs as well."""


_agents: dict[Path, _Agent] = {}


def _agent(session: frida.Session, blob: Path) -> _Agent:
    """Return the agent that the blob holds. It is compiled only once, in the first session that needs it."""
    if blob not in _agents:
        parts = json.loads(blob.read_bytes())
        bytecode = session.compile_script(parts["script"], name="twinrun")
        _agents[blob] = _Agent(bytecode, parts["recorder"], parts["tracer"])
    return _agents[blob]


@dataclass(frozen=True)
class Identity:
    """What the agent is told of the program that it is in."""

    name: str
    is_first: bool
    is_target: bool
    """Whether the probe's addresses describe this program."""


class Injection:
    """Holds the agent in place for as long as a process runs its present program."""

    def __init__(self, pid: int, identity: Identity) -> None:
        self.faults: list[str] = []
        self.expects_exec = False
        """Set while the runner follows an exec, which is then no fault."""
        self._pid, self._identity = pid, identity
        self._token = os.urandom(_TOKEN_SIZE)
        self._identity_address = 0
        self._detached = threading.Event()
        self._script: frida.Script | None = None
        self._session: frida.Session | None = None

    def start(self, blob: Path, instrument: Instrument, rings: Rings, kill: Callable[[], None]) -> None:
        """Load the agent and have it place the hooks. Raise RunFailedError if either fails."""
        # Frida's calls have no deadline, but they all return when the process dies.
        watchdog = threading.Timer(DEADLINE, kill)
        watchdog.start()
        try:
            self._session = attach(self._pid)
            self._session.on("detached", self._on_detached)
            agent = _agent(self._session, blob)
            self._script = self._session.create_script_from_bytes(agent.bytecode)
            self._script.on("message", self._on_message)
            self._script.load()
            answer = self._script.exports_sync.start(self._settings(instrument, rings, agent, blob.parent))
            state, self._identity_address = answer["state"], int(answer["identity"], 16)
            runs_script = "script" in instrument and self._identity.is_target and state != "wrong"
            if runs_script and (
                error := self._script.exports_sync.run_script(instrument["script"], instrument["hooks"])
            ):
                raise RunFailedError(f"the script failed: {error}")
            if state == "pending" or runs_script:
                # Frida answers before its thread has ended its transaction, and until then a hook on a module
                # that has just loaded would not take effect. Loading a script waits for that thread.
                barrier = self._session.create_script("")
                barrier.load()
                let_go(barrier)
        except FRIDA_ERRORS as error:
            cause = f"it took over {DEADLINE:g} s" if watchdog.finished.is_set() else str(error)
            raise self._failure(cause) from None
        finally:
            watchdog.cancel()
        if state == "wrong":
            raise RunFailedError("a hook could not be placed")

    def _settings(self, instrument: Instrument, rings: Rings, agent: _Agent, folder: Path) -> dict[str, Any]:
        """Return the `Settings` of agent/types.d.ts."""
        memory = {
            "name": rings.name,
            "size": rings.size,
            "tallies": rings.tallies,
            "cursors": rings.cursors,
            "chunks": rings.chunks,
        }
        recorder = agent.recorder + agent.tracer if "trace" in instrument else agent.recorder
        process = {
            "name": self._identity.name,
            "token": str(int.from_bytes(self._token, "little")),
            "first": self._identity.is_first,
            "is_target": self._identity.is_target,
            "folder": str(folder),
            "hooks_execve": any(
                fnmatchcase("execve", place.get("name", "")) for place in instrument["places"]
            ),
        }
        return {**instrument, "memory": memory, "recorder": recorder, "process": process}

    def _failure(self, cause: str) -> RunFailedError:
        return RunFailedError(f"{NOT_INSTRUMENTED} {self._subject()}: {cause}")

    def _subject(self) -> str:
        return "the program" if self._identity.is_first else self._identity.name

    def hold_children(self) -> None:
        """Have Frida keep each process that the program creates suspended, and announce it. For Windows."""
        assert self._session
        try:
            self._session.enable_child_gating()
        except FRIDA_ERRORS as error:
            raise self._failure(str(error)) from None

    def name_in(self, read: Callable[[int, int], bytes]) -> str | None:
        """Return the name of a process, if it is this one or a fork of it. `read` takes a size and an address."""
        found = read(_NAME_OFFSET + _LONGEST_NAME + 1, self._identity_address)
        if not found.startswith(self._token):
            return None
        return str(json.loads(b'"%s"' % found[_NAME_OFFSET:].partition(b"\0")[0]))

    def wait_until_forgotten(self) -> None:
        """After an exec on Linux, wait until Frida would take the process for a new one."""
        if not self._detached.wait(_FORGETTING_SECONDS):
            raise RunFailedError(f"Frida did not notice that {self._subject()} had called exec")

    def _on_message(self, message: Any, _: bytes | None) -> None:
        if message["type"] == "error":
            self.faults.append(f"the agent failed: {message['description']}")

    def _on_detached(self, reason: str, _: object) -> None:
        # Frida reports an exec as the end of the process, but a dead process has no executable.
        lives_on = reason == "process-replaced" or Path(f"/proc/{self._pid}/exe").exists()
        if lives_on and not self.expects_exec:
            self.faults.append(
                f"{self._subject()} lost its hooks: it closed Frida's files, or called exec where that is not followed"
            )
        self._detached.set()

    def close(self) -> None:
        """Take Frida's last reports and let go of the agent. Call it when the process is dead."""
        if self._session:
            self._detached.wait(_FORGETTING_SECONDS)
            self._session.off("detached", self._on_detached)
        if self._script:
            let_go(self._script)
        self._script = self._session = None
