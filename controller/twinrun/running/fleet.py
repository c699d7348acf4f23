"""Chooses a guest for each order, and keeps track of the guests that are busy or have failed."""

import contextlib
import itertools
import threading
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from twinrun.captures.capture import Capture
from twinrun.captures.faults import faults
from twinrun.errors import GuestError, TwinrunError, UsageError
from twinrun.guests.registry import Guest
from twinrun.guests.session import Session, StoppedError
from twinrun.guests.waiting import BusyError
from twinrun.progress import GuestStatus, Progress, quiet
from twinrun.running.misplaced import MisplacedError
from twinrun.running.order import Order, Placement
from twinrun.running.take import take

if TYPE_CHECKING:
    from twinrun.runner.inspect_guest import Facts

REST = 5.0
"""Seconds before a guest that was set aside is tried again. The first wait doubles each time that it is set aside."""
_LONGEST_REST = 600.0
_STRIKES = 3
"""A guest is set aside after this many inconclusive runs in a row."""
_POLL = 0.05
_CONNECT_PATIENCE = 30.0
"""How long an order waits for the guest that it is meant for to answer, before it goes to another."""


class Fleet:
    """A session with each guest, lent to one order at a time. It is safe to use from many threads.

    With no `outage`, a guest's failure is raised at once. With one, that guest is set aside and its order goes
    to another. If guests that have worked then all fail, they get `outage` seconds to come back.
    """

    def __init__(self, guests: Sequence[Guest], purpose: str, say: Progress, outage: float | None) -> None:
        self.guests, self.purpose, self.outage = tuple(guests), purpose, outage
        # A session waits for a busy guest by itself only if the fleet would have nothing better to do.
        patient = len(guests) == 1 and outage is None
        self.sessions = {guest.name: Session(guest, purpose, patient=patient) for guest in guests}
        self._say = say
        self._shown: dict[str, str] = {}
        self._said: dict[str, str] = {}
        self._free = set(self.sessions)
        self._freed = threading.Condition()
        """Guards `_free`, and is notified when a guest joins it."""
        self._tickets = itertools.count(1)
        self._ticket_of = dict.fromkeys(self.sessions, 0)
        """A guest that was busy or down draws a ticket and goes to the back, so work stays with those that take it."""
        self._aside: set[str] = set()
        self._failures: dict[str, TwinrunError] = {}
        self._rests: dict[str, float] = {}
        self._strikes: Counter[str] = Counter()
        self._worked = False
        self._down_since: float | None = None
        self._draining = False
        self._connecting_began = False
        self._connecting: set[str] = set()
        self._hooks_worked = False
        self._stopped = threading.Event()

    def take(self, order: Order, not_before: float, progress: Progress = quiet) -> Capture:
        """Carry out the order on the best guest that will have it, starting no sooner than `not_before`."""
        self._connect_all()
        placement, handed_out = order.placement, time.time()
        while not (self._draining or self._stopped.is_set()):
            if len(self._aside) == len(self.sessions):
                self._bear_outage()
            if placement.on and placement.on in self._connecting:
                self._show(placement.on, "connecting")
                if time.time() - handed_out > _CONNECT_PATIENCE:
                    placement = replace(placement, on=None)
            name = self._borrow(placement)
            if name is None:
                continue
            try:
                capture = self._take_on(name, order, not_before, progress)
            except BusyError as busy:
                placement = replace(placement, on=None)
                self._give_back(name, next(self._tickets))
                self._tell(name, str(busy))
            except BaseException as error:
                if not (isinstance(error, TwinrunError) and self._is_guests_failure(error)):
                    self._give_back(name)
                    raise
                self._set_aside(name, error)
            else:
                self._after_run(name, order, capture)
                return capture
        raise StoppedError

    def system(self) -> str | None:
        """Return the system of the first guest that answers, as a capture names it, or None if that one fails."""
        self._connect_all()
        name = None
        while name is None and len(self._aside) < len(self.sessions):
            name = self._borrow(Placement())
        if name is None:
            return None
        try:
            facts: Facts = self.sessions[name].ask({"op": "inspect", "what": "facts"})
        except GuestError:
            return None
        finally:
            self._give_back(name)
        return f"{'Windows' if facts['system'] == 'win32' else 'Linux'} {facts['machine']}"

    def drain(self) -> None:
        """Let the orders that have a guest go on, and make the others raise StoppedError."""
        self._draining = True

    def resume(self) -> None:
        """Accept orders again after `drain`."""
        self._draining = False

    def stop(self) -> None:
        """Make every order raise StoppedError, and cancel those that are running."""
        self._stopped.set()
        for session in self.sessions.values():
            session.stop()

    def wait_until_idle(self, seconds: float) -> None:
        """Wait until no guest has an order, for at most that long."""
        with self._freed:
            self._freed.wait_for(lambda: len(self._free | self._aside) == len(self.sessions), seconds)

    def close(self) -> None:
        self.stop()
        for session in self.sessions.values():
            session.close()

    def failures(self) -> dict[str, TwinrunError]:
        """Return the last failure of each guest that was ever set aside."""
        return dict(self._failures)

    def _take_on(self, name: str, order: Order, not_before: float, progress: Progress) -> Capture:
        """Take a run on a guest that has been borrowed, and keep its status up to date."""
        what = f"{order.arm} run" if order.plan.role == "main" else f"{order.arm} run of the control"

        def report_phase(text: str) -> None:
            progress(text)
            self._show(name, f"{what}, {text}")

        self._show(name, what)
        try:
            return take(self.sessions[name], order, not_before, report_phase)
        finally:
            self._show(name, "idle")

    def _show(self, name: str, doing: str) -> None:
        if len(self.sessions) > 1 and self._shown.get(name) != doing:
            self._shown[name] = doing
            self._say(GuestStatus.of(name, doing))

    def _is_guests_failure(self, error: TwinrunError) -> bool:
        """Return whether another guest should be tried. A hook that two cannot place is the probe's fault."""
        if self.outage is None or not isinstance(error, GuestError | UsageError):
            return False
        if isinstance(error, MisplacedError) and not self._hooks_worked:
            return all(error.cause != earlier.cause for earlier in self.failures().values())
        return True

    def _connect_all(self) -> None:
        """Begin to connect to every guest at the same time, before the first run. Each is free once it answers."""
        with self._freed:
            if self._connecting_began or self.outage is None:
                return
            self._connecting_began = True
            self._free.clear()
            self._connecting.update(self.sessions)
        for name in self.sessions:
            threading.Thread(target=self._connect, args=(name,), daemon=True).start()

    def _connect(self, name: str) -> None:
        try:
            self.sessions[name].connect()
        except (GuestError, UsageError) as error:
            self._set_aside(name, error)
            return
        except Exception:  # The order that gets this guest meets the same bug, and reports it.
            self.sessions[name].close()
        finally:
            self._connecting.discard(name)
        if self._stopped.is_set():
            self.sessions[name].close()
        self._give_back(name)

    def _borrow(self, placement: Placement) -> str | None:
        """Take the free guest that suits an order best. If none is free, wait a moment and return None."""
        usable = [name for name in self.sessions if name not in self._aside]
        allowed = [name for name in usable if name not in placement.other_guest_than] or usable
        if placement.on in usable:
            allowed = [name for name in usable if name == placement.on]
        with self._freed:
            free = [name for name in allowed if name in self._free]
            if not free:
                self._freed.wait(_POLL)
                return None
            best = min(free, key=lambda name: (self._ticket_of[name], placement.spread_from.count(name)))
            self._free.remove(best)
            return best

    def _give_back(self, name: str, ticket: int = 0) -> None:
        with self._freed:
            self._ticket_of[name] = ticket
            self._free.add(name)
            self._freed.notify_all()

    def _after_run(self, name: str, order: Order, capture: Capture) -> None:
        """Give the guest back, unless its runs keep failing and there is another to use."""
        self._worked, self._down_since = True, None
        self._hooks_worked |= order.arm != "bare"
        fault = None if self.outage is None or order.may_break else _guests_fault(capture)
        if fault:
            self._strikes[name] += 1
        else:
            self._strikes[name] = 0
            self._rests.pop(name, None)
        if self._strikes[name] >= _STRIKES and len(self._aside) + 1 < len(self.sessions):
            cause = f"{self._strikes[name]} runs in a row were inconclusive there: {fault}."
            self._set_aside(name, GuestError(cause, "Look at the machine."))
        else:
            self._give_back(name)

    def _bear_outage(self) -> None:
        """With every guest set aside, raise the last failure unless one may still come back in time."""
        errors = list(self._failures.values())
        refusals = [error for error in errors if isinstance(error, UsageError)]
        breakdowns = [error for error in errors if error not in refusals]
        if not self._worked or not breakdowns:
            raise (refusals or errors)[-1]
        since = self._down_since = self._down_since or time.monotonic()
        if not self.outage or time.monotonic() - since >= self.outage:
            raise breakdowns[-1]
        self._tell("", f"every guest has failed, so waiting up to {self.outage:g} s for one to come back")

    def _tell(self, name: str, text: str) -> None:
        """Say something about a guest, unless it is the last thing that was said about it."""
        if self._said.get(name) != text:
            self._said[name] = text
            self._say(text)

    def _set_aside(self, name: str, error: TwinrunError) -> None:
        self.sessions[name].close()
        self._failures[name] = error
        self._aside.add(name)
        self._show(name, "set aside")
        if len(self.sessions) > 1 or self._worked:
            self._tell(name, f"{name} is set aside: {error.cause}")
        if isinstance(error, GuestError):  # One that refused the job would refuse it again.
            threading.Thread(target=self._bring_back, args=(name,), daemon=True).start()

    def _bring_back(self, name: str) -> None:
        """Try a guest until it answers again. This has its own thread, so that a frozen guest holds up no order."""
        rest = self._rests[name] = min(2 * self._rests.get(name, REST / 2), _LONGEST_REST)
        while not self._stopped.wait(rest):
            rest = REST
            with contextlib.suppress(TwinrunError):
                self.sessions[name].connect()
                if self._stopped.is_set():
                    self.sessions[name].close()
                    return
                self._aside.discard(name)
                self._give_back(name, next(self._tickets))
                self._show(name, "idle")
                self._tell(name, f"{name} answers again")
                return


def _guests_fault(capture: Capture) -> str | None:
    """Return a fault that may be the guest's, such as a time-out on a locked desktop. A crash is the program's."""
    if capture.run.ending.how == "crashed":
        return None
    return next(iter(faults(capture)), None)
