"""Several guests as one: each piece of work gets whichever is free."""

import contextlib
import itertools
import queue
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from twinrun.errors import GuestError, TwinrunError, UsageError, suggest
from twinrun.guests import registry
from twinrun.guests.registry import Guest
from twinrun.guests.session import BusyError, Session, StoppedError

T = TypeVar("T")
REST = 30.0
"""Seconds before a guest that was set aside is tried again. It doubles each time that it fails."""
_POLL = 0.05


def choose(names: str | Sequence[str]) -> list[Guest]:
    """The guests with these names or tags, each once."""
    wanted = [names] if isinstance(names, str) else list(names) or [registry.LOCAL.name]
    known = [registry.LOCAL] if set(wanted) == {registry.LOCAL.name} else registry.guests()
    chosen: dict[str, Guest] = {}
    for name in wanted:
        found = [each for each in known if each.name == name] or [each for each in known if name in each.tags]
        if not found:
            words = dict.fromkeys(word for each in known for word in (each.name, *each.tags))
            raise UsageError(
                f"There is no guest named or tagged {name}. {suggest(name, list(words))}",
                f"Choose another, or add it: twinrun guest add {name} [USER@]HOST[:PORT]",
            )
        chosen |= {each.name: each for each in found}
    return list(chosen.values())


class Fleet:
    """Safe to use from many threads. A guest that fails is set aside, and its work goes to another."""

    def __init__(self, guests: Sequence[Guest], purpose: str, say: Callable[[str], None]) -> None:
        self.sessions = {guest.name: Session(guest, purpose, patient=False) for guest in guests}
        self.failures: dict[str, TwinrunError] = {}
        """The last of each guest that was ever set aside."""
        self._say = say
        self._said: dict[str, str] = {}
        # A guest that was found busy goes to the back, so that work stays with those that take it.
        self._free: queue.PriorityQueue[tuple[int, str]] = queue.PriorityQueue()
        self._tickets = itertools.count(1)
        self._aside: set[str] = set()
        self._rests: dict[str, float] = {}
        self._draining = False
        self._stopped = threading.Event()
        for name in self.sessions:
            self._free.put((next(self._tickets), name))

    def drain(self) -> None:
        """Work that has a guest goes on, and the rest raises StoppedError."""
        self._draining = True

    def resume(self) -> None:
        self._draining = False

    def stop(self) -> None:
        """Also cancels the work that is running."""
        self._stopped.set()
        for session in self.sessions.values():
            session.stop()

    def close(self) -> None:
        self.stop()
        for session in self.sessions.values():
            session.close()

    def use(self, work: Callable[[Session], T]) -> T:
        """Raises a guest's error only once all are set aside."""
        while not (self._draining or self._stopped.is_set()):
            if len(self._aside) == len(self.sessions):
                errors = list(self.failures.values())
                raise next((error for error in errors if isinstance(error, UsageError)), errors[-1])
            try:
                _, name = self._free.get(timeout=_POLL)
            except queue.Empty:
                continue
            ticket: int | None = 0
            try:
                return work(self.sessions[name])
            except BusyError as busy:
                ticket = next(self._tickets)
                self._tell(name, str(busy))
            except (GuestError, UsageError) as error:
                ticket = None
                self._set_aside(name, error)
            finally:
                if ticket is not None:
                    self._free.put((ticket, name))
        raise StoppedError

    def _tell(self, name: str, text: str) -> None:
        if self._said.get(name) != text:
            self._said[name] = text
            self._say(text)

    def _set_aside(self, name: str, error: TwinrunError) -> None:
        self.sessions[name].close()
        self.failures[name] = error
        self._aside.add(name)
        if len(self.sessions) > 1:
            self._tell(name, f"{name} is set aside: {error.cause}")
        if isinstance(error, GuestError):  # One that refused the job would refuse it again.
            threading.Thread(target=self._bring_back, args=(name,), daemon=True).start()

    def _bring_back(self, name: str) -> None:
        """Apart from any work, so that a frozen guest holds up none."""
        self._rests[name] = 2 * self._rests.get(name, REST / 2)
        while not self._stopped.wait(self._rests[name]):
            with contextlib.suppress(TwinrunError):
                self.sessions[name].connect()
                if self._stopped.is_set():
                    self.sessions[name].close()
                    return
                self._aside.discard(name)
                self._free.put((next(self._tickets), name))
                self._tell(name, f"{name} answers again")
                return
