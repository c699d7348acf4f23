"""Asks every guest at once whether it is up, whether its runner is current, and who holds it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from twinrun.errors import TwinrunError
from twinrun.guests import install, registry
from twinrun.guests.holds import GuestHold, hold_on
from twinrun.guests.registry import Guest
from twinrun.guests.ssh import Connection

_AT_ONCE = 32


@dataclass(frozen=True)
class GuestState:
    """What could be learnt about one guest."""

    guest: Guest
    reachable: bool = False
    current: bool | None = None
    """Whether its runner is of this version. Only such a one can say who holds the guest."""
    hold: GuestHold | None = None
    problem: str | None = None


def list_guests() -> list[GuestState]:
    """Return the state of every guest. Nothing is installed on any of them."""
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(_state_of, registry.guests()))


def _state_of(guest: Guest) -> GuestState:
    """Learn as much about a guest as it will tell. A failure on the way becomes the state's `problem`."""
    state = GuestState(guest) if guest.ssh else GuestState(guest, reachable=True, current=True)
    try:
        if guest.ssh:
            with Connection(guest) as connection:
                state = replace(state, reachable=True)
                state = replace(state, current=install.survey(connection).current)
        return replace(state, hold=hold_on(guest)) if state.current else state
    except TwinrunError as error:
        return replace(state, problem=str(error))
