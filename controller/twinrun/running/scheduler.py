"""The one place where runs are asked for. It decides when each order starts, and the fleet decides where."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

from twinrun.captures.capture import Capture
from twinrun.captures.store import StoreError
from twinrun.errors import GuestError, TwinrunError
from twinrun.guests import reset
from twinrun.guests.registry import Guest
from twinrun.guests.session import Session, StoppedError
from twinrun.guests.waiting import BusyError
from twinrun.progress import Progress, quiet
from twinrun.running.fleet import Fleet
from twinrun.running.order import Order
from twinrun.running.take import fetch_finished
from twinrun.running.workers import ThreadWorkers, Workers
from twinrun.verdicts.evidence import next_second, run_of

_CANCEL_SECONDS = 15.0


class FilledOrder(NamedTuple):
    order: Order
    capture: Capture


class Scheduler:
    """Places orders on guests, under their leases. Use it in a `with` block, which ends its runs and sessions.

    Others who wait for one of the guests are told the `purpose`. With no `outage`, a guest's failure ends the
    work. With one, the other guests take over, and if all fail they get that many seconds to come back.
    """

    def __init__(
        self,
        guests: Sequence[Guest],
        purpose: str,
        progress: Progress = quiet,
        *,
        outage: float | None = None,
    ) -> None:
        self._fleet = Fleet(guests, purpose, progress, outage)
        self._progress = progress
        self._workers: Workers = ThreadWorkers(self._fleet)
        self.on_cluster = False
        self._running: dict[Future[Capture], Order] = {}
        self._filled: WeakKeyDictionary[Order, Capture] = WeakKeyDictionary()
        """The capture of each order of a batch, for as long as a later order may name it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.closing(self._fleet), contextlib.closing(self._workers):
            if self._running:
                self.stop()

    @property
    def guests(self) -> list[str]:
        """The guests' names. As many runs go on at once as there are guests."""
        return list(self._fleet.sessions)

    def system(self) -> str | None:
        """Return a guest's system as a capture would name it, or None if that takes a run to find out."""
        return None if self.on_cluster else self._fleet.system()

    def session(self, guest: Guest) -> Session:
        """Return the session with a guest, for questions that are not runs. No batch may be under way."""
        return self._fleet.sessions[guest.name]

    def require_reset_commands(self) -> None:
        """Raise an error unless every guest can be reset, as orders that are `freshly_reset` need."""
        for session in self._fleet.sessions.values():
            reset.require_reset(session)

    def use_cluster(self, address: str, store: Path) -> None:
        """Give all batches to the workers of a Dask cluster, which must see the store at this path."""
        from twinrun.running.cluster import ClusterWorkers

        self._workers = ClusterWorkers(address, self._fleet, store, self._progress)
        self.on_cluster = True

    def take(self, order: Order, progress: Progress = quiet) -> Capture:
        """Carry out one order, and wait for it. `progress` is told of each phase of the run."""
        if self.on_cluster:
            (filled,) = self.take_all([order])
            return filled.capture
        return self._fleet.take(order, self._earliest_start(order), progress)

    def take_round(self, orders: Sequence[Order], progress: Progress = quiet) -> Iterator[FilledOrder]:
        """Carry out orders that do not wait for each other. On a single guest, `progress` is told of each phase."""
        if len(self.guests) > 1:
            return self.take_all(orders)
        return (FilledOrder(order, self.take(order, progress)) for order in orders)

    def take_all(
        self, orders: Iterable[Order], *, halt_on: Callable[[Capture], bool] | None = None
    ) -> Iterator[FilledOrder]:
        """Carry out a batch of orders side by side, and yield each as it finishes.

        No more are started at once than there are guests. After a capture for which `halt_on` is true, or a
        failure of the guests or the store, the runs under way are finished and yielded, and no other is started.
        Such a failure is then raised.
        """
        queue = _OrderQueue(orders)
        failure: TwinrunError | None = None
        halted = False
        self._start_orders(queue)
        while self._running:
            filled, error = self._collect()
            failure = error or failure
            if error or (halt_on and any(halt_on(capture) for _, capture in filled)):
                halted = True
                self._workers.on_each_fleet(Fleet.drain)
            if not halted:
                # This comes first, so that the guests work while the caller reads the captures.
                self._start_orders(queue)
            yield from filled
        if halted:
            self._workers.on_each_fleet(Fleet.resume)
        if failure:
            raise failure

    def recover(self, jobs: Mapping[str, Order]) -> None:
        """Store the runs of those jobs that a remote guest finished alone. `jobs` has each one's order by its id."""
        remote = [session for session in self._fleet.sessions.values() if session.guest.ssh]
        with ThreadPoolExecutor(len(remote) or 1) as pool:
            try:
                for asked in [pool.submit(_recover_from, session, jobs) for session in remote]:
                    asked.result()
            except KeyboardInterrupt:
                self._fleet.stop()
                raise

    def stop(self) -> None:
        """Cancel the runs under way, and wait while the runners end their programs and put the user's files back."""
        self._workers.on_each_fleet(Fleet.stop)
        self._workers.wait_for(self._running, _CANCEL_SECONDS)
        self._running.clear()

    def set_aside(self) -> dict[str, TwinrunError]:
        """Return the last failure of each guest that was ever set aside."""
        found: dict[str, TwinrunError] = {}
        for failures in self._workers.on_each_fleet(Fleet.failures):
            found |= failures
        return found

    def notes(self) -> list[str]:
        """Return a sentence about each guest that was set aside, for the result of the command."""
        return [f"{name} was set aside: {error.cause}" for name, error in self.set_aside().items()]

    def _start_orders(self, queue: "_OrderQueue") -> None:
        """Start orders until there is one for each guest, or none is ready."""
        while len(self._running) < len(self._fleet.sessions):
            order = queue.next_ready(self._running.values())
            if order is None:
                return
            self._running[self._workers.submit(order, self._earliest_start(order))] = order

    def _collect(self) -> tuple[list[FilledOrder], TwinrunError | None]:
        """Wait a moment for orders to end. Return those that gave a capture, and a failure if there was one."""
        filled, failure = [], None
        # The wait has a time-out, since Windows delivers no Ctrl-C to an endless one.
        for future in wait(self._running, 1, FIRST_COMPLETED).done:
            order = self._running.pop(future)
            try:
                self._filled[order] = future.result()
            except StoppedError:
                continue
            except (GuestError, StoreError) as error:
                failure = error
            else:
                filled.append(FilledOrder(order, self._filled[order]))
        return filled, failure

    def _earliest_start(self, order: Order) -> float:
        """Return the first time at which a run would share no second with those that it must be later than."""
        return next_second(
            run_of(self._filled[earlier]) if isinstance(earlier, Order) else earlier
            for earlier in order.placement.later_than
        )


class _OrderQueue:
    """The orders of a batch that have not started. They are drawn only when needed, since a sweep has very many."""

    def __init__(self, orders: Iterable[Order]) -> None:
        self._undrawn = iter(orders)
        self._held: list[Order] = []
        """Those that were drawn, and must be later than an order that has not finished."""

    def next_ready(self, running: Iterable[Order]) -> Order | None:
        """Remove and return the first order that waits for no other, or None if there is none now."""
        unfinished = {*running, *self._held}
        for order in self._held:
            if unfinished.isdisjoint(order.placement.later_than):
                self._held.remove(order)
                return order
        for order in self._undrawn:
            if unfinished.isdisjoint(order.placement.later_than):
                return order
            self._held.append(order)
            unfinished.add(order)
        return None


def _recover_from(session: Session, jobs: Mapping[str, Order]) -> None:
    """Fetch those of the jobs that this guest has. Whatever cannot be fetched is simply run again later."""
    with contextlib.suppress(TwinrunError, StoppedError):
        for job_id in jobs.keys() & set(session.ask({"op": "spooled"})):
            with contextlib.suppress(BusyError):
                fetch_finished(session, jobs[job_id], job_id)
