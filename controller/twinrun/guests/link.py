"""A link is the byte stream between the controller and one runner."""

from typing import Protocol

from twinrun.guests import local
from twinrun.guests.registry import Guest


class RunnerLink(Protocol):
    """Every call has a deadline, and raises `GuestError` when it passes or the runner is gone."""

    def read(self, timeout: float) -> bytes:
        """Return whatever has arrived, which is at least one byte."""

    def write(self, data: bytes, timeout: float) -> None: ...

    def close(self) -> None:
        """Close the runner's standard input. It finishes the run that it has, then exits."""


def open_link(guest: Guest) -> RunnerLink:
    """Start a fresh runner of the controller's version on the guest. The caller closes the link."""
    if guest.ssh is None:
        return local.open_link(guest)
    from twinrun.guests import remote  # paramiko is slow to import, and `local` does without.

    return remote.open_link(guest)
