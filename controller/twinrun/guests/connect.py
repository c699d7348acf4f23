"""Starts a runner on a guest."""

from twinrun.guests import local
from twinrun.guests.link import Link
from twinrun.guests.registry import Guest


def open_link(guest: Guest) -> Link:
    """One fresh runner, of the controller's version. The caller closes the link."""
    if guest.ssh is None:
        return local.open_link()
    from twinrun.guests import remote  # paramiko is slow to import, and `local` does without.

    return remote.open_link(guest)
