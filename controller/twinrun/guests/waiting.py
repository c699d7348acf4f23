"""What a controller knows of leases: whose it acts under, and whom it waits for."""

import getpass
import os
import socket
import time
from dataclasses import dataclass, field

from twinrun.runner.leases import TERM, Seen

WAITING = "waiting for the guest"
"""The words that begin the progress message of a session that waits."""


class BusyError(Exception):
    """Another has the guest, and the session was not to wait."""


@dataclass(frozen=True)
class LeaseSighting:
    """Someone else's lease on a guest, and when a waiting session last saw it."""

    seen: Seen
    at: float = field(default_factory=time.monotonic)

    def now(self) -> Seen:
        """Return the lease with the time that it has left now. A guest that was reset learns of it again from this."""
        elapsed = time.monotonic() - self.at
        return {**self.seen, "left": max((self.seen["left"] or 0) - elapsed, 0)}

    def explains_silence(self) -> bool:
        """Return whether the guest may be silent because its holder is resetting or rebooting it."""
        return self.seen["lease"]["kind"] != "run" and time.monotonic() - self.at < TERM


def whoami() -> str:
    """Return `user@host`, by which others see who holds a guest."""
    try:
        user = getpass.getuser()
    except (OSError, KeyError):  # A container's user may have no name.
        user = "someone"
    return f"{user}@{socket.gethostname()}"


def given_token(guest: str) -> str | None:
    """Return the token that TWINRUN_LEASE gives for this guest. Runs then go ahead under that hold."""
    for entry in os.environ.get("TWINRUN_LEASE", "").split(","):
        name, _, token = entry.strip().partition(":")
        if name == guest:
            return token
    return None


def describe_lease(seen: Seen) -> str:
    lease = seen["lease"]
    since = time.strftime("%Y-%m-%d %H:%M", time.localtime(time.time() - seen["age"]))
    return f"{lease['holder']} for {lease['purpose']}, since {since}"
