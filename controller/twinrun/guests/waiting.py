"""What a controller knows of leases: whose it acts under, and whom it waits for."""

import getpass
import os
import socket
import time
from dataclasses import dataclass, field

from twinrun.runner.leases import TERM, Seen

WAITING = "waiting for the guest"


class BusyError(Exception):
    """Another has the guest, and the session was not to wait."""


@dataclass(frozen=True)
class Sighting:
    seen: Seen
    at: float = field(default_factory=time.monotonic)

    def now(self) -> Seen:
        """For the guest, whose reset may have made it forget."""
        return {**self.seen, "left": max((self.seen["left"] or 0) - (time.monotonic() - self.at), 0)}

    def explains_silence(self) -> bool:
        """One who holds a guest may reset or reboot it."""
        return self.seen["lease"]["kind"] != "run" and time.monotonic() - self.at < TERM


def whoami() -> str:
    try:
        user = getpass.getuser()
    except (OSError, KeyError):  # A container's user may have no name.
        user = "someone"
    return f"{user}@{socket.gethostname()}"


def given_token(guest: str) -> str | None:
    """Of the hold under which the user lets runs on that guest go."""
    held = (each.strip().partition(":") for each in os.environ.get("TWINRUN_LEASE", "").split(","))
    return next((token for name, _, token in held if name == guest), None)


def describe_lease(seen: Seen) -> str:
    lease = seen["lease"]
    since = time.strftime("%Y-%m-%d %H:%M", time.localtime(time.time() - seen["age"]))
    return f"{lease['holder']} for {lease['purpose']}, since {since}"
