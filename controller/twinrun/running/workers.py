"""The workers that carry out a batch's orders side by side."""

from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Protocol, TypeVar

from twinrun.captures.capture import Capture
from twinrun.running.fleet import Fleet
from twinrun.running.order import Order

T = TypeVar("T")


class Workers(Protocol):
    """Threads of this process, or the processes of a Dask cluster. Each process has a fleet of its own."""

    def submit(self, order: Order, not_before: float) -> Future[Capture]:
        """Start on an order whose run may begin at that time."""

    def on_each_fleet(self, action: Callable[[Fleet], T]) -> list[T]:
        """Apply a function to the fleet of each process that takes runs."""

    def wait_for(self, runs: Collection[Future[Capture]], seconds: float) -> None:
        """Wait until these runs have ended, for at most that long."""

    def close(self) -> None:
        """End the workers' sessions with the guests."""


class ThreadWorkers:
    """A thread for each guest of the controller's own fleet."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._pool = ThreadPoolExecutor(len(fleet.sessions))

    def submit(self, order: Order, not_before: float) -> Future[Capture]:
        return self._pool.submit(self._fleet.take, order, not_before)

    def on_each_fleet(self, action: Callable[[Fleet], T]) -> list[T]:
        return [action(self._fleet)]

    def wait_for(self, runs: Collection[Future[Capture]], seconds: float) -> None:
        wait(runs, seconds)

    def close(self) -> None:
        self._fleet.close()
        self._pool.shutdown()
