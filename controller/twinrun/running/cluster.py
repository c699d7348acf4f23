"""Carries out orders on the workers of a Dask cluster.

Each worker has its own sessions with the guests. The guests' leases keep the workers out of each other's way.
"""

import contextlib
import os
import random
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from twinrun import __version__
from twinrun.captures.capture import Capture
from twinrun.captures.store import unwritable
from twinrun.errors import GuestError, InternalError, TwinrunError, UsageError
from twinrun.guests import notices
from twinrun.guests.registry import Guest
from twinrun.guests.session import StoppedError
from twinrun.guests.waiting import whoami
from twinrun.progress import Progress
from twinrun.running.fleet import Fleet
from twinrun.running.order import Order

T = TypeVar("T")
_CONNECT_SECONDS = 15


@dataclass(frozen=True)
class _FleetRecipe:
    """What a worker needs to make a fleet like the controller's."""

    id: str
    """Tells this command's fleet from others on the same worker. It is also the topic of its progress lines."""
    guests: tuple[Guest, ...]
    purpose: str
    outage: float | None
    holder: str
    tokens: dict[str, str | None]
    """The holds that the user acts under, by guest. A worker's own login and environment do not count."""

    @property
    def notices(self) -> str:
        """The topic under which the workers pass on what runners say about the user's files."""
        return f"{self.id}-notices"


class ClusterWorkers:
    """The workers of the cluster at `address`. They use the guests of `fleet`, and must all see `store`."""

    def __init__(self, address: str, fleet: Fleet, store: Path, say: Progress) -> None:
        tokens = {name: session.token for name, session in fleet.sessions.items()}
        self._recipe = _FleetRecipe(
            os.urandom(8).hex(), fleet.guests, fleet.purpose, fleet.outage, whoami(), tokens
        )
        self._client = client = _connect(address)
        try:
            if not client.nthreads():
                say(f"waiting for a worker to join {address}")
                client.wait_for_workers(1)
            _require_fit_workers(client, store.absolute())
            client.subscribe_topic(self._recipe.id, lambda event: say(event[1]))
            client.subscribe_topic(self._recipe.notices, lambda event: notices.tell(*event[1]))
            self._executor: Executor = client.get_executor(pure=False)
        except BaseException:
            client.close()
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
            self._executor.submit(_take, self._recipe, order, not_before).add_done_callback(relay)
        except Exception as error:
            result.set_exception(_as_expected_error(error))
        return result

    def on_each_fleet(self, action: Callable[[Fleet], T]) -> list[T]:
        return self._on_each_worker(_apply, action)

    def close(self) -> None:
        try:
            self._on_each_worker(_close_fleet)
            with contextlib.suppress(Exception):  # The last notices may not have been passed on yet.
                for _, notice in self._client.get_events(self._recipe.notices):
                    notices.tell(*notice)
        finally:
            self._client.close()

    def _on_each_worker(self, function: Callable[..., Any], *arguments: object) -> list[Any]:
        """Call a function on the workers that can still be reached, and return the answers that are not None."""
        try:
            answers = self._client.run(function, self._recipe, *arguments, on_error="ignore")
        except Exception:  # A client that has lost its scheduler raises all sorts.
            return []
        return [answer for answer in answers.values() if answer is not None]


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
    return GuestError(f"The cluster lost a run: {error!r}.", "Check its scheduler and workers.")


def _require_fit_workers(client: Any, store: Path) -> None:
    """Raise an error unless every worker has this version of twinrun, and sees the store at the same path."""
    mark = store / f".cluster-{os.urandom(4).hex()}"
    try:
        store.mkdir(parents=True, exist_ok=True)
        mark.touch()
    except OSError as error:
        raise unwritable(store, error) from None
    try:
        answers = client.run(_sees, str(mark))
    except ImportError:
        raise UsageError(
            "A worker of the cluster has no twinrun.", "Install it beside Dask on each."
        ) from None
    finally:
        mark.unlink()
    for worker, (sees_mark, version) in answers.items():
        if version != __version__:
            raise UsageError(f"The worker {worker} has twinrun {version}.", f"Install {__version__} there.")
        if not sees_mark:
            raise UsageError(
                f"The worker {worker} does not see {store}.",
                "Give --captures a folder that all have at the same path.",
            )


# The rest runs on the workers, which keep their connections from one order to the next.
_fleets: dict[str, Fleet] = {}
_making = threading.Lock()


def _sees(mark: str) -> tuple[bool, str]:
    """Return whether this worker sees the file, and its version of twinrun."""
    return Path(mark).exists(), __version__


def _take(recipe: _FleetRecipe, order: Order, not_before: float) -> Capture:
    with _making:
        if recipe.id not in _fleets:
            _fleets[recipe.id] = _make_fleet(recipe)
    try:
        return _fleets[recipe.id].take(order, not_before)
    except (TwinrunError, StoppedError, OSError):
        raise
    except Exception as error:  # The controller takes any other exception for a failure of the cluster.
        raise InternalError.of(error) from None


def _make_fleet(recipe: _FleetRecipe) -> Fleet:
    """Return a fleet that acts for the command's user, and tells them whom it waits for."""
    from distributed import get_worker

    worker = get_worker()
    # Each worker tries the guests in an order of its own, so that they do not all ask the same one first.
    guests = random.sample(recipe.guests, len(recipe.guests))
    fleet = Fleet(guests, recipe.purpose, partial(worker.log_event, recipe.id), recipe.outage)
    for name, session in fleet.sessions.items():
        session.holder, session.token = recipe.holder, recipe.tokens[name]
        session.tell = partial(_pass_on, worker, recipe.notices, name)
    return fleet


def _pass_on(worker: Any, topic: str, guest: str, told: list[str]) -> None:
    worker.log_event(topic, [guest, told])


def _apply(recipe: _FleetRecipe, action: Callable[[Fleet], T]) -> T | None:
    fleet = _fleets.get(recipe.id)
    return action(fleet) if fleet else None


def _close_fleet(recipe: _FleetRecipe) -> None:
    if fleet := _fleets.pop(recipe.id, None):
        fleet.close()
