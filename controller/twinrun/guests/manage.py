"""Adding, listing and removing guests."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from twinrun.errors import TwinrunError
from twinrun.guests import install, registry
from twinrun.guests.manual_holds import Hold, hold_on
from twinrun.guests.registry import Guest
from twinrun.guests.ssh import Connection
from twinrun.guests.ssh_hosts import Trust
from twinrun.progress import Progress, quiet

_AT_ONCE = 32


@dataclass(frozen=True)
class GuestState:
    guest: Guest
    reachable: bool = False
    current: bool | None = None
    """Whether its runner is of this version. Only such a one can say who holds the guest."""
    hold: Hold | None = None
    problem: str | None = None


def add_guest(
    name: str,
    address: str,
    *,
    key: Path | str | None = None,
    ssh_config: Path | str | None = None,
    python: str | None = None,
    folder: str = ".twinrun",
    tags: Sequence[str] = (),
    reset: Sequence[str] = (),
    fingerprints: Sequence[str] = (),
    trust: Trust | None = None,
    progress: Progress = quiet,
) -> install.Survey:
    """Sets a guest up, remembers it if that worked, and tells how it was found.

    A host that known_hosts lacks must show one of `fingerprints` or, if there are none, satisfy `trust`.
    """
    files = {
        label: Path(file).expanduser().absolute()
        for label, file in {"key": key, "ssh_config": ssh_config}.items()
        if file
    }
    guest = registry.new(name, address, python=python, folder=folder, tags=tags, reset=reset, **files)
    found = install.setup(guest, fingerprints, trust, progress)
    registry.add(guest.model_copy(update={"python": found.python}))
    return found


def set_up_guest(
    name: str, *, fingerprints: Sequence[str] = (), trust: Trust | None = None, progress: Progress = quiet
) -> install.Survey | None:
    """None for `local`, which needs no set-up."""
    guest = registry.find(name)
    return install.setup(guest, fingerprints, trust, progress) if guest.ssh else None


def remove_guest(name: str, *, forget: bool = False) -> None:
    """With `forget`, the machine is left untouched."""
    guest = registry.find(name)
    if guest.ssh and not forget:
        try:
            install.remove(guest)
        except TwinrunError as error:
            raise type(error)(error.cause, f"{error.fix} To drop only its name, add --forget.") from None
    registry.remove(name)


def list_guests() -> list[GuestState]:
    """Installs nothing."""
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(_state_of, registry.guests()))


def _state_of(guest: Guest) -> GuestState:
    state = GuestState(guest) if guest.ssh else GuestState(guest, reachable=True, current=True)
    try:
        if guest.ssh:
            with Connection(guest) as connection:
                state = replace(state, reachable=True)
                state = replace(state, current=install.survey(connection).current)
        return replace(state, hold=hold_on(guest)) if state.current else state
    except TwinrunError as error:
        return replace(state, problem=str(error))
