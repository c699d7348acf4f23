"""What runs on the workers of a Dask cluster. They keep their connections to the guests from one order to the next."""

import contextlib
import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from twinrun import __version__
from twinrun.captures.capture import Capture
from twinrun.errors import InternalError, TwinrunError, UsageError
from twinrun.guests.registry import Guest
from twinrun.guests.session import StoppedError
from twinrun.progress import GuestStatus
from twinrun.running.fleet import Fleet
from twinrun.running.order import Order

T = TypeVar("T")
_WATCH_SECONDS = 1.0
"""How often a worker asks the scheduler whether the controller is still there."""
_SCHEDULER_SECONDS = 60.0
_CANCEL_SECONDS = 15.0


@dataclass(frozen=True)
class FleetRecipe:
    """What a worker needs to make a fleet like the controller's."""

    id: str
    """Tells this command's fleet from others on the same worker. It is also the topic of its progress lines."""
    client: str
    """The name by which the scheduler knows the controller."""
    version: str
    mark: str
    """A file that lies in the store while the command lasts. A worker that sees it sees the same store."""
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


_fleets: dict[str, Fleet] = {}
_making = threading.Lock()


def unfitness(recipe: FleetRecipe, dask_worker: Any) -> UsageError | None:
    """Return why this worker cannot take the command's runs, or None if it can. Dask passes `dask_worker` itself."""
    address = dask_worker.address
    if recipe.version != __version__:
        return UsageError(
            f"The worker {address} has twinrun {__version__}.", f"Install {recipe.version} there."
        )
    if not Path(recipe.mark).exists():
        return UsageError(
            f"The worker {address} does not see {Path(recipe.mark).parent}.",
            "Give --captures a folder that all have at the same path.",
        )
    return None


def take(recipe: FleetRecipe, order: Order, not_before: float) -> Capture:
    """Carry out an order. A worker is checked before its first, however late it has joined."""
    from distributed import get_worker

    with _making:
        if recipe.id not in _fleets:
            worker = get_worker()
            if error := unfitness(recipe, worker):
                raise error
            _fleets[recipe.id] = _make_fleet(recipe, worker)
            threading.Thread(target=_outlast_controller, args=(recipe, worker), daemon=True).start()
        fleet = _fleets[recipe.id]
    try:
        return fleet.take(order, not_before)
    except (TwinrunError, StoppedError, OSError):
        raise
    except Exception as error:  # The controller takes any other exception for a failure of the cluster.
        raise InternalError.of(error) from None


def apply(recipe: FleetRecipe, action: Callable[[Fleet], T]) -> T | None:
    fleet = _fleets.get(recipe.id)
    return action(fleet) if fleet else None


def close_fleet(recipe: FleetRecipe) -> None:
    if fleet := _fleets.pop(recipe.id, None):
        fleet.close()


def _make_fleet(recipe: FleetRecipe, worker: Any) -> Fleet:
    """Return a fleet that acts for the command's user, and tells them whom it waits for."""

    def say(text: str) -> None:
        worker.log_event(recipe.id, [isinstance(text, GuestStatus), str(text)])

    # Each worker tries the guests in an order of its own, so that they do not all ask the same one first.
    guests = random.sample(recipe.guests, len(recipe.guests))
    fleet = Fleet(guests, recipe.purpose, say, recipe.outage)
    for name, session in fleet.sessions.items():
        session.holder, session.token = recipe.holder, recipe.tokens[name]
        session.tell = partial(_pass_on, worker, recipe.notices, name)
    return fleet


def _pass_on(worker: Any, topic: str, guest: str, told: list[str]) -> None:
    worker.log_event(topic, [guest, told])


def _outlast_controller(recipe: FleetRecipe, worker: Any) -> None:
    """If the controller goes without closing its fleet, cancel its runs and hang up on the guests."""
    while _is_connected(recipe.client, worker):
        time.sleep(_WATCH_SECONDS)
        if recipe.id not in _fleets:
            return
    if fleet := _fleets.get(recipe.id):
        fleet.stop()
        fleet.wait_until_idle(_CANCEL_SECONDS)
    close_fleet(recipe)
    with contextlib.suppress(OSError):
        Path(recipe.mark).unlink()


def _is_connected(client: str, worker: Any) -> bool:
    """Return whether the scheduler has this client. It logs each one's coming and going under the client's name."""
    from distributed.utils import sync

    try:
        events = sync(worker.loop, worker.scheduler.events, topic=client, callback_timeout=_SCHEDULER_SECONDS)
    except (OSError, RuntimeError):  # Without its scheduler, the worker will get no more orders either.
        return False
    actions = [event.get("action") for _, event in events if isinstance(event, dict)]
    comings_and_goings = [action for action in actions if action in ("add-client", "remove-client")]
    return comings_and_goings[-1:] == ["add-client"]
