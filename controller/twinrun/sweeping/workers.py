"""Where a sweep's orders are carried out: in threads, or on a Dask cluster. Both are plain executors."""

import contextlib
import os
import random
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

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
from twinrun.sweeping.samples import Order

_CONNECT_SECONDS = 15


@dataclass(frozen=True)
class Workers:
    submit: Callable[[Order], Future[Capture]]
    each_fleet: Callable[[Callable[[Fleet], Any]], list[Any]]
    """Applies a function to the fleet of each process that takes runs."""


@contextlib.contextmanager
def threads(fleet: Fleet) -> Iterator[Workers]:
    with ThreadPoolExecutor(len(fleet.sessions)) as pool, contextlib.closing(fleet):
        yield Workers(lambda order: pool.submit(order.take_in, fleet), lambda do: [do(fleet)])


@contextlib.contextmanager
def cluster(address: str, fleet: Fleet, store: Path, say: Progress) -> Iterator[Workers]:
    """Each worker has sessions of its own. The guests' leases keep them out of each other's way."""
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
        client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise UsageError(f"{address} is not a scheduler's address: {error}.", fix) from None
    except OSError:
        raise GuestError(f"No Dask scheduler answers at {address}.", fix) from None
    tokens = {name: session.token for name, session in fleet.sessions.items()}
    key = _Key(os.urandom(8).hex(), fleet.guests, fleet.purpose, fleet.outage, whoami(), tokens)

    def each_fleet(do: Callable[[Fleet], Any]) -> list[Any]:
        with contextlib.suppress(Exception):  # A client that has lost its scheduler raises all sorts.
            return [
                each for each in client.run(_apply, key, do, on_error="ignore").values() if each is not None
            ]
        return []

    with client:
        if not client.nthreads():
            say(f"waiting for a worker to join {address}")
            client.wait_for_workers(1)
        _require_shared(client, store.absolute())
        client.subscribe_topic(key.sweep, lambda event: say(event[1]))
        client.subscribe_topic(key.notices, lambda event: notices.tell(*event[1]))
        executor: Executor = client.get_executor(pure=False)
        try:
            yield Workers(lambda order: _submit(executor, key, order), each_fleet)
        finally:
            each_fleet(Fleet.close)
            with contextlib.suppress(Exception):  # The last notices may not have been passed on yet.
                for _, notice in client.get_events(key.notices):
                    notices.tell(*notice)


def _submit(executor: Executor, key: "_Key", order: Order) -> Future[Capture]:
    """A failure of the cluster arrives as any other of the infrastructure does."""
    result: Future[Capture] = Future()

    def fail(error: BaseException) -> None:
        lost = GuestError(f"The cluster lost a run: {error!r}.", "Check its scheduler and workers.")
        result.set_exception(error if isinstance(error, TwinrunError | StoppedError) else lost)

    def relay(done: Future[Capture]) -> None:
        try:
            result.set_result(done.result())
        except Exception as error:
            fail(error)

    try:
        executor.submit(_take, key, order).add_done_callback(relay)
    except Exception as error:
        fail(error)
    return result


def _require_shared(client: Any, store: Path) -> None:
    mark = store / f".cluster-{os.urandom(4).hex()}"
    try:
        store.mkdir(parents=True, exist_ok=True)
        mark.touch()
    except OSError as error:
        raise unwritable(store, error) from None
    try:
        found = client.run(_sees, str(mark))
    except ImportError:
        raise UsageError(
            "A worker of the cluster has no twinrun.", "Install it beside Dask on each."
        ) from None
    finally:
        mark.unlink()
    for worker, (shared, version) in found.items():
        if version != __version__:
            raise UsageError(f"The worker {worker} has twinrun {version}.", f"Install {__version__} there.")
        if not shared:
            raise UsageError(
                f"The worker {worker} does not see {store}.",
                "Give --captures a folder that all have at the same path.",
            )


@dataclass(frozen=True)
class _Key:
    sweep: str
    guests: tuple[Guest, ...]
    purpose: str
    outage: float
    holder: str
    tokens: dict[str, str | None]
    """The holds that the sweep's user acts under, by guest. A worker's own login and environment do not count."""

    @property
    def notices(self) -> str:
        """The topic under which the workers pass on what runners say about the user's files."""
        return f"{self.sweep}-notices"


# The rest runs on the workers, which keep their connections from one order to the next.
_fleets: dict[str, Fleet] = {}
_making = threading.Lock()


def _sees(mark: str) -> tuple[bool, str]:
    return Path(mark).exists(), __version__


def _fleet_for(key: _Key) -> Fleet:
    """Return a fleet that acts for the sweep's user, and tells them whom it waits for."""
    from distributed import get_worker

    say = partial(get_worker().log_event, key.sweep)
    fleet = Fleet(random.sample(key.guests, len(key.guests)), key.purpose, say, key.outage)
    for name, session in fleet.sessions.items():
        session.holder, session.token = key.holder, key.tokens[name]
        session.tell = partial(_pass_on, get_worker(), key.notices, name)
    return fleet


def _pass_on(worker: Any, topic: str, guest: str, told: list[str]) -> None:
    worker.log_event(topic, [guest, told])


def _take(key: _Key, order: Order) -> Capture:
    with _making:
        if key.sweep not in _fleets:
            _fleets[key.sweep] = _fleet_for(key)
    try:
        return order.take_in(_fleets[key.sweep])
    except (TwinrunError, StoppedError, OSError):
        raise
    except Exception as error:  # The controller takes any other exception for a failure of the cluster.
        raise InternalError.of(error) from None


def _apply(key: _Key, do: Callable[[Fleet], Any]) -> Any:
    fleet = (_fleets.pop if do is Fleet.close else _fleets.get)(key.sweep, None)
    return fleet and do(fleet)


def failures(fleet: Fleet) -> dict[str, TwinrunError]:
    return dict(fleet.failures)
