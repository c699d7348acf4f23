"""Carries out orders on the workers of a Dask cluster.

Each worker has its own sessions with the guests. The guests' leases keep the workers out of each other's way.
"""

import contextlib
import copy
import os
import time
from collections.abc import Callable, Collection
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from twinrun import __version__
from twinrun.captures.capture import Capture
from twinrun.captures.store import unwritable
from twinrun.errors import GuestError, TwinrunError, UsageError
from twinrun.guests import notices
from twinrun.guests.session import StoppedError
from twinrun.guests.waiting import whoami
from twinrun.progress import GuestStatus, Progress
from twinrun.running import cluster_worker
from twinrun.running.fleet import Fleet
from twinrun.running.order import Order

T = TypeVar("T")
_CONNECT_SECONDS = 15
_FIRST_ANSWER_SECONDS = 30.0
"""How long a worker may take over the first question, for which it has to import twinrun."""
_ANSWER_SECONDS = 5.0
"""A worker that takes longer than this to answer a later one is taken to be frozen."""
_POLL = 0.1


class ClusterWorkers:
    """The workers of the cluster at `address`. They use the guests of `fleet`, and must all see `store`."""

    def __init__(self, address: str, fleet: Fleet, store: Path, say: Progress) -> None:
        self._client = client = _connect(address)
        self._mark = store.absolute() / f".cluster-{os.urandom(4).hex()}"
        self._recipe = cluster_worker.FleetRecipe(
            id=os.urandom(8).hex(),
            client=client.id,
            version=__version__,
            mark=str(self._mark),
            guests=fleet.guests,
            purpose=fleet.purpose,
            outage=fleet.outage,
            holder=whoami(),
            tokens={name: session.token for name, session in fleet.sessions.items()},
        )
        self._frozen: set[str] = set()
        """The workers that left the last question unanswered. Nothing waits for them."""

        def relay_progress(event: tuple[float, tuple[bool, str]]) -> None:
            _, (is_status, text) = event
            say(GuestStatus(text) if is_status else text)

        try:
            self._leave_mark()
            if not client.nthreads():
                say(f"waiting for a worker to join {address}")
                client.wait_for_workers(1)
            self._require_fit_workers()
            client.subscribe_topic(self._recipe.id, relay_progress)
            client.subscribe_topic(self._recipe.notices, lambda event: notices.tell(*event[1]))
            self._executor: Executor = client.get_executor(pure=False)
        except BaseException:
            self._leave()
            raise

    def submit(self, order: Order, not_before: float) -> Future[Capture]:
        """Start on an order. If the cluster fails, the future raises GuestError as for any infrastructure."""
        result: Future[Capture] = Future()

        def relay(done: Future[Capture]) -> None:
            try:
                result.set_result(done.result())
            except Exception as error:
                result.set_exception(_as_expected_error(error))

        try:
            task = self._executor.submit(
                cluster_worker.take, self._recipe, _with_whole_paths(order), not_before
            )
            task.add_done_callback(relay)
        except Exception as error:
            result.set_exception(_as_expected_error(error))
        return result

    def on_each_fleet(self, action: Callable[[Fleet], T]) -> list[T]:
        return self._on_each_worker(cluster_worker.apply, action)

    def wait_for(self, runs: Collection[Future[Capture]], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while wait(runs, _POLL).not_done and time.monotonic() < deadline:
            if self._frozen and not self._others_are_busy():
                return

    def close(self) -> None:
        try:
            self._on_each_worker(cluster_worker.close_fleet)
            with contextlib.suppress(Exception):  # The last notices may not have been passed on yet.
                for _, notice in self._client.get_events(self._recipe.notices):
                    notices.tell(*notice)
        finally:
            self._leave()

    def _leave_mark(self) -> None:
        try:
            self._mark.parent.mkdir(parents=True, exist_ok=True)
            self._mark.touch()
        except OSError as error:
            raise unwritable(self._mark.parent, error) from None

    def _leave(self) -> None:
        with contextlib.suppress(OSError):
            self._mark.unlink()
        self._client.close()

    def _require_fit_workers(self) -> None:
        """Raise an error, before any run, if a worker that is there already could not take one."""
        for answer in self._answers(cluster_worker.unfitness, seconds=_FIRST_ANSWER_SECONDS):
            if isinstance(answer, UsageError | ImportError):
                raise _as_expected_error(answer)

    def _others_are_busy(self) -> bool:
        """Return whether a worker that is not frozen still has a task."""
        try:
            tasks = self._client.processing()
        except Exception:  # A client that has lost its scheduler raises all sorts.
            return False
        return any(keys for worker, keys in tasks.items() if worker not in self._frozen)

    def _on_each_worker(self, function: Callable[..., Any], *arguments: object) -> list[Any]:
        """Call a function on the workers that can still be reached, and return the answers that are not None."""
        answers = self._answers(function, *arguments, seconds=_ANSWER_SECONDS)
        return [answer for answer in answers if answer is not None and not isinstance(answer, Exception)]

    def _answers(self, function: Callable[..., Any], *arguments: object, seconds: float) -> list[Any]:
        """Call a function on all workers at once, and return what each returned or raised in time."""

        def ask(worker: str) -> Any:
            # One that was frozen is still told, in case it has woken.
            patience = _POLL if worker in self._frozen else seconds
            try:
                answers = self._client.run(
                    function, self._recipe, *arguments, workers=[worker], callback_timeout=patience
                )
            except TimeoutError:
                self._frozen.add(worker)
                return None
            except Exception as error:
                return error
            self._frozen.discard(worker)
            return answers.get(worker)

        try:
            workers = list(self._client.nthreads())
        except Exception:  # A client that has lost its scheduler raises all sorts.
            return []
        pool = ThreadPoolExecutor(len(workers) or 1)
        try:
            return list(pool.map(ask, workers))
        finally:
            pool.shutdown(wait=False)


def _with_whole_paths(order: Order) -> Order:
    """Return the order as a worker needs it, since that has another current folder."""
    store = copy.copy(order.store)
    store.root = store.root.absolute()
    blobs = {sha256: path.absolute() for sha256, path in order.plan.blobs.items()}
    return replace(order, store=store, plan=replace(order.plan, blobs=blobs))


def _connect(address: str) -> Any:
    """Return a Dask client for the scheduler at this address."""
    try:
        from distributed import Client
        from distributed.comm.addressing import resolve_address
    except ImportError:
        raise UsageError(
            "--cluster needs Dask, which is not installed.", "Install twinrun[cluster]."
        ) from None
    fix = "Start one with `dask scheduler` and `dask worker ADDRESS`, or correct the address."
    try:
        resolve_address(address)  # A Client that has refused an address hangs when it is dropped.
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise UsageError(f"{address} is not a scheduler's address: {error}.", fix) from None
    except OSError:
        raise GuestError(f"No Dask scheduler answers at {address}.", fix) from None


def _as_expected_error(error: Exception) -> Exception:
    if isinstance(error, TwinrunError | StoppedError):
        return error
    if isinstance(error, ImportError):
        return UsageError(
            f"A worker of the cluster has no twinrun {__version__} ({error}).",
            "Install it beside Dask on each.",
        )
    return GuestError(f"The cluster lost a run: {error!r}.", "Check its scheduler and workers.")
