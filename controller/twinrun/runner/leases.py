"""Settles who has this guest. That is done here, so it binds every controller, and only this clock counts.

A run has the system's lock, which ends with its runner. A hold outlasts connections: it is a file, and expires.
"""

import contextlib
import json
import os
import signal
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple, NotRequired, TypedDict

from twinrun.runner import durable, lock

TERM = 300.0
"""How long a controller's hold lasts after its last sign of life."""
FROZEN = 60.0
"""How long a runner that has the guest may give no sign of life before one that waits ends it."""
JOBS_FOLDER = "further-jobs"
"""The folder, in the local runner's home, with a home for each job after the first."""
_POLL = 0.02
_TURN = 0.1
"""For how many seconds a newcomer leaves the guest to one who was already waiting."""
_REMEMBERED = 200
"""How many of the latest tokens the guest remembers having granted."""


class Claim(TypedDict):
    """Who asks for the guest, and what for."""

    holder: str
    purpose: str
    token: str | None
    """The token of the hold that the controller acts under."""
    job: NotRequired[str]


class Lease(Claim):
    """A claim that has been granted: one run, or a hold by a person or a controller."""

    kind: Literal["run", "person", "controller"]
    since: float
    expires: float | None
    resetting: bool
    earlier: list[str | None]
    """The tokens granted before it. A reset would make the guest forget that those have ended."""


class Seen(TypedDict):
    """A lease, with times that mean the same on any clock."""

    lease: Lease
    age: float
    left: float | None


class _LeaseFile(TypedDict):
    """What the guest keeps on its disk."""

    hold: Lease | None
    """The latest hold, which may have expired."""
    granted: list[str | None]


class _Witnessed(NamedTuple):
    """A hold that was seen to go into a reset, and when it ends by `time.monotonic`."""

    lease: Lease
    end: float


class _Beat(NamedTuple):
    """A running runner's latest sign of life, and when it was first seen by `time.monotonic`."""

    stamp: int
    seen_at: float


class TakenError(Exception):
    """Another has the guest. The argument says who, if that is known."""


class LostError(Exception):
    """The hold has expired or was released, so its holder may do nothing more."""


def is_own(lease: Lease, holder: str, token: str | None) -> bool:
    """Tell whether this user took the hold by hand, or has been given its token."""
    if token and lease["token"] == token:
        return True
    return lease["kind"] == "person" and lease["holder"] == holder


class Leases:
    """Takes, renews and reads the leases of the guest whose runner has this home."""

    def __init__(self, home: Path) -> None:
        self.home = home
        # A hold is of the whole machine, so it binds the further jobs too.
        self._machines_home = home.parent.parent if home.parent.name == JOBS_FOLDER else home
        self._file, self._running = self._machines_home / "lease.json", home / "running.json"
        self._witnessed: _Witnessed | None = None
        self._last_beat: _Beat | None = None

    def current(self) -> Seen | None:
        """Return the hold that is in force, or else the run that is going on, or None if the guest is free."""
        with self._state() as state:
            lease = _in_force(state)
        if lease is None:
            if free := lock.try_lock(self.home / "lock"):
                free.close()
                return None
            with contextlib.suppress(PermissionError):  # Windows, while the file is being deleted.
                lease = _read(self._running).get("lease")
        if not lease:
            return None
        now = time.time()
        return {
            "lease": lease,
            "age": now - lease["since"],
            "left": None if lease["expires"] is None else lease["expires"] - now,
        }

    @contextlib.contextmanager
    def running(self, claim: Claim, give_up: Callable[[], bool]) -> Iterator[None]:
        """Have the guest alone for one run. Raise TakenError if `give_up` comes true first."""
        with self._wait(claim["token"], give_up) as held:
            held.truncate(0)
            held.write(b"%d" % os.getpid())
            held.flush()
            lease: Lease = {
                **claim,
                "kind": "run",
                "since": time.time(),
                "expires": None,
                "resetting": False,
                "earlier": [],
            }
            self._running.write_text(json.dumps({"lease": lease, "pid": os.getpid()}))
            try:
                yield
            finally:
                with contextlib.suppress(OSError):
                    self._running.unlink()

    def require_free(self, holder: str, token: str | None, seconds: float) -> None:
        """Raise TakenError if a run is going on for that long, or if the guest is held and not by `holder`."""
        with self._state() as state:
            hold = _in_force(state)
        end = time.monotonic() + seconds
        own = hold["token"] if hold and is_own(hold, holder, token) else None
        self._wait(own, lambda: time.monotonic() > end).close()

    def confirm(self, token: str | None) -> bool:
        """Return whether the run that is going on still has the guest. This is also that run's sign of life."""
        with contextlib.suppress(OSError):
            os.utime(self._running)
        with self._state() as state:
            hold = _in_force(state)
            if hold and hold["token"] == token and hold["kind"] == "controller":
                hold["expires"] = time.time() + TERM
            return _token_of(hold) == token

    def hold(self, lease: Lease, seconds: float, give_up: Callable[[], bool]) -> None:
        """Wait until the guest is free, and then grant the lease for so many seconds."""
        with self._wait(None, give_up), self._state() as state:
            _grant(state, {**lease, "since": time.time(), "earlier": state["granted"]}, seconds)

    def keep(self, lease: Lease, seconds: float) -> None:
        """Renew a hold. If the guest has no record of granting it, its disk was reverted: the hold comes back."""
        with self._state() as state:
            hold = _in_force(state)
            if lease["token"] in state["granted"] and _token_of(hold) != lease["token"]:
                raise LostError
            _grant(state, lease, seconds)

    def release(self, token: str) -> None:
        with self._state() as state:
            if state["hold"] and state["hold"]["token"] == token:
                state["hold"] = None

    def witness(self, seen: Seen) -> None:
        """Remember a hold that is going into a reset, so as to put it back afterwards and not take the guest."""
        if seen["lease"]["resetting"] and seen["left"]:
            self._witnessed = _Witnessed(seen["lease"], time.monotonic() + min(seen["left"], TERM))

    def _admits(self, token: str | None) -> bool:
        """Return whether no hold keeps out one with this token. Raise LostError if the token's own has ended."""
        with self._state() as state:
            self._restore_witnessed(state)
            hold = _in_force(state)
        if token and _token_of(hold) != token:
            raise LostError
        if hold and hold["expires"]:
            self.witness({"lease": hold, "age": 0, "left": hold["expires"] - time.time()})
        return not hold or bool(token)

    def _restore_witnessed(self, state: _LeaseFile) -> None:
        """Grant a witnessed hold again if the reset has made the guest forget it."""
        if not self._witnessed or _in_force(state):
            return
        lease, end = self._witnessed
        self._witnessed = None
        if lease["token"] not in state["granted"] and end > time.monotonic():
            _grant(state, lease, end - time.monotonic())

    def _wait(self, token: str | None, give_up: Callable[[], bool]) -> BinaryIO:
        """Wait for the guest, and return the open file that locks it.

        One that waits has the turn, so that a sweep cannot take the guest again and again ahead of it.
        """
        began = time.monotonic()
        turn = None
        try:
            while True:
                turn = turn or lock.try_lock(self.home / "turn")
                due = turn or token or time.monotonic() - began > _TURN
                held = lock.try_lock(self.home / "lock") if due else None
                with contextlib.ExitStack() as stack:
                    if held:
                        stack.enter_context(held)
                    if self._admits(token) and held:
                        stack.pop_all()
                        return held
                if due and not held:
                    self._end_frozen_runner()
                if give_up():
                    raise TakenError(self.current())
                time.sleep(_POLL)
        finally:
            if turn:
                turn.close()

    def _end_frozen_runner(self) -> None:
        """Kill the runner that has the guest, if it has long given no sign of life.

        The stillness is timed here, since a guest that was paused wakes with its clock far ahead.
        """
        with contextlib.suppress(OSError, KeyError):
            stamp = self._running.stat().st_mtime_ns
            if not self._last_beat or self._last_beat.stamp != stamp:
                self._last_beat = _Beat(stamp, time.monotonic())
            elif time.monotonic() - self._last_beat.seen_at > FROZEN:
                pid = _read(self._running)["pid"]
                self._running.unlink()
                os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
                time.sleep(1)  # For its program to be ended too.

    @contextlib.contextmanager
    def _state(self) -> Iterator[_LeaseFile]:
        """Lock the lease file and yield what it says. If the block changes that, it is written back."""
        deadline = time.monotonic() + FROZEN
        while not (guard := lock.try_lock(self._machines_home / "lease.lock")):
            if time.monotonic() > deadline:
                raise TimeoutError(f"a runner has stopped while it had {self._machines_home / 'lease.lock'}")
            time.sleep(0.001)
        with guard:
            stored = _read(self._file)
            state = _LeaseFile(hold=stored.get("hold"), granted=stored.get("granted", []))
            before = json.dumps(state)
            yield state
            if json.dumps(state) != before:
                durable.write_json(self._file, state, draft=self._file.with_suffix(".draft"))


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError):
        return {}


def _in_force(state: _LeaseFile) -> Lease | None:
    hold = state["hold"]
    if hold and hold["expires"] and hold["expires"] > time.time():
        return hold
    return None


def _token_of(hold: Lease | None) -> str | None:
    return hold["token"] if hold else None


def _grant(state: _LeaseFile, lease: Lease, seconds: float) -> None:
    state["hold"] = {**lease, "expires": time.time() + seconds}
    tokens = dict.fromkeys([*state["granted"], *lease["earlier"], lease["token"]])
    state["granted"] = list(tokens)[-_REMEMBERED:]
