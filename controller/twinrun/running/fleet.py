"""Several guests as one: each piece of work gets whichever is free."""

import contextlib
import itertools
import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

from twinrun.errors import GuestError, TwinrunError, UsageError, suggest
from twinrun.guests import registry
from twinrun.guests.registry import Guest
from twinrun.guests.session import Session, StoppedError
from twinrun.guests.waiting import BusyError
from twinrun.progress import Progress

T = TypeVar("T")
REST = 5.0
"""Seconds before a guest that was set aside is tried again. The first wait doubles each time that it is set aside."""
OUTAGE = 120.0
_LONGEST_REST = 600.0
_STRIKES = 3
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

    def __init__(self, guests: Sequence[Guest], purpose: str, say: Progress, outage: float = OUTAGE) -> None:
        """If guests that have worked all fail, they get `outage` seconds to come back."""
        self.guests, self.purpose, self.outage = tuple(guests), purpose, outage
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
        self._strikes: Counter[str] = Counter()
        self._worked = False
        self._down_since: float | None = None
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

    def use(self, work: Callable[[Session], T], blame: Callable[[T], str | None]) -> T:
        """Raises a guest's error only once all are set aside. `blame` finds in a result what may be the guest's fault."""
        while not (self._draining or self._stopped.is_set()):
            if len(self._aside) == len(self.sessions):
                self._bear_outage()
            try:
                _, name = self._free.get(timeout=_POLL)
            except queue.Empty:
                continue
            try:
                result = work(self.sessions[name])
            except BusyError as busy:
                self._free.put((next(self._tickets), name))
                self._tell(name, str(busy))
            except (GuestError, UsageError) as error:
                self._set_aside(name, error)
            except BaseException:
                self._free.put((0, name))
                raise
            else:
                self._give_back(name, blame(result))
                return result
        raise StoppedError

    def _give_back(self, name: str, fault: str | None) -> None:
        self._worked, self._down_since = True, None
        if not fault:
            self._rests.pop(name, None)
        self._strikes[name] = self._strikes[name] + 1 if fault else 0
        if self._strikes[name] >= _STRIKES and len(self._aside) + 1 < len(self.sessions):
            cause = f"{self._strikes[name]} runs in a row were inconclusive there: {fault}."
            self._set_aside(name, GuestError(cause, "Look at the machine."))
        else:
            self._free.put((0, name))

    def _bear_outage(self) -> None:
        errors = list(self.failures.values())
        refusals = [error for error in errors if isinstance(error, UsageError)]
        since = self._down_since = self._down_since or time.monotonic()
        if not self._worked or len(refusals) == len(errors):
            raise (refusals or errors)[-1]
        if time.monotonic() - since >= self.outage:
            raise next(error for error in reversed(errors) if error not in refusals)
        self._tell("", f"every guest has failed, so waiting up to {self.outage:g} s for one to come back")

    def _tell(self, name: str, text: str) -> None:
        if self._said.get(name) != text:
            self._said[name] = text
            self._say(text)

    def _set_aside(self, name: str, error: TwinrunError) -> None:
        self.sessions[name].close()
        self.failures[name] = error
        self._aside.add(name)
        if len(self.sessions) > 1 or self._worked:
            self._tell(name, f"{name} is set aside: {error.cause}")
        if isinstance(error, GuestError):  # One that refused the job would refuse it again.
            threading.Thread(target=self._bring_back, args=(name,), daemon=True).start()

    def _bring_back(self, name: str) -> None:
        """Apart from any work, so that a frozen guest holds up none."""
        rest = self._rests[name] = min(2 * self._rests.get(name, REST / 2), _LONGEST_REST)
        while not self._stopped.wait(rest):
            rest = REST
            with contextlib.suppress(TwinrunError):
                self.sessions[name].connect()
                if self._stopped.is_set():
                    self.sessions[name].close()
                    return
                self._aside.discard(name)
                self._free.put((next(self._tickets), name))
                self._tell(name, f"{name} answers again")
                return
