"""Starts the runner of a guest that is reached over SSH."""

import time

from twinrun.errors import GuestError
from twinrun.guests import bundles, install, shell
from twinrun.guests.bootstrap import READY
from twinrun.guests.registry import Guest
from twinrun.guests.ssh import Connection
from twinrun.guests.streams import StreamLink

START_SECONDS = 120.0


def open_link(guest: Guest) -> StreamLink:
    """Start the runner with one command. If that fails, install this version and start it again."""
    connection = Connection(guest)
    try:
        try:
            return _launch(connection, shell.pythons(guest)[0])
        except _NotStarted:
            return _launch(connection, install.update(connection).python)
    except BaseException:
        connection.close()
        raise


class _NotStarted(GuestError):
    """The command ended before a runner was ready."""


def _launch(connection: Connection, python: str) -> StreamLink:
    """Start the runner with this Python and wait until it is ready. The link then owns the connection."""
    guest = connection.guest
    version = f"{bundles.runner_version()}-{bundles.wheels_version()}"
    link = StreamLink(guest.name, connection.start(shell.launch_command(guest, python, version)))
    end = time.monotonic() + START_SECONDS
    seen = b""
    try:
        while READY not in seen:  # A login script may print first.
            if time.monotonic() > end:
                raise GuestError(
                    f"The runner on {guest.name} did not start within {START_SECONDS:g} s.",
                    "Look for a login script there that never ends.",
                )
            seen = seen[-len(READY) :] + link.read(START_SECONDS)
    except GuestError as error:
        link.close()
        if time.monotonic() > end:
            raise
        raise _NotStarted(
            error.cause,
            f"If its files there are damaged, `twinrun guest remove {guest.name}` and add it again.",
        ) from None
    link.unread(seen.partition(READY)[2])
    link.release = connection.close
    return link
