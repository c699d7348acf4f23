"""Adds guests, sets them up and removes them."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from twinrun.errors import TwinrunError
from twinrun.guests import install, registry
from twinrun.guests.ssh_config import kept_keys
from twinrun.guests.ssh_hosts import Trust
from twinrun.progress import Progress, quiet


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
    """Set a guest up, add it to the registry if that worked, and return how it was found.

    A host that known_hosts lacks must show one of `fingerprints` or, if there are none, satisfy `trust`.
    """
    guest = registry.new(
        name,
        address,
        key=_absolute(key),
        ssh_config=_absolute(ssh_config),
        python=python,
        folder=folder,
        tags=tags,
        reset=reset,
    )
    # No guest has this name, so a key that is kept under it comes from an attempt that failed.
    shutil.rmtree(kept_keys(guest), ignore_errors=True)
    found = install.setup(guest, fingerprints, trust, progress)
    registry.add(guest.model_copy(update={"python": found.python}))
    return found


def set_up_guest(
    name: str, *, fingerprints: Sequence[str] = (), trust: Trust | None = None, progress: Progress = quiet
) -> install.Survey | None:
    """Bring a guest's runner up to date, and return how it was found. `local` needs no set-up, and gives None."""
    guest = registry.find(name)
    return install.setup(guest, fingerprints, trust, progress) if guest.ssh else None


def remove_guest(name: str, *, forget: bool = False) -> None:
    """Take the runner off a guest, and the guest out of the registry. With `forget`, the machine is left untouched."""
    guest = registry.find(name)
    if guest.ssh and not forget:
        try:
            install.remove(guest)
        except TwinrunError as error:
            raise type(error)(error.cause, f"{error.fix} To drop only its name, add --forget.") from None
    registry.remove(name)
    shutil.rmtree(kept_keys(guest), ignore_errors=True)


def _absolute(file: Path | str | None) -> Path | None:
    return Path(file).expanduser().absolute() if file else None
