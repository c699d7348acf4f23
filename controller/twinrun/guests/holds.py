"""Holds a guest for longer than one run: for a person's manual work, or for a controller that resets it."""

import os
import time
from dataclasses import dataclass
from typing import Self

from twinrun.errors import UsageError
from twinrun.guests import registry
from twinrun.guests.registry import Guest
from twinrun.guests.session import Session
from twinrun.guests.waiting import describe_lease
from twinrun.jsonable import Jsonable
from twinrun.progress import Progress, quiet
from twinrun.runner.leases import TERM, Lease, Seen, is_own

_LONGEST_SECONDS = 30 * 86400
_LONGEST_REASON = 200


@dataclass(frozen=True)
class ListedHold:
    """What `--json` prints of a hold. It lacks the token, with which anyone could act under the hold."""

    holder: str
    purpose: str
    kind: str
    since: float
    until: float | None


@dataclass(frozen=True)
class GuestHold(Jsonable):
    """Who has a guest. Times are by this machine's clock, in seconds since 1970."""

    holder: str
    purpose: str
    kind: str
    since: float
    until: float | None
    token: str | None
    """Runs go ahead under this hold if TWINRUN_LEASE has `GUEST:TOKEN`."""
    description: str

    @classmethod
    def of(cls, seen: Seen) -> Self:
        """Convert a lease as a guest reported it. Its times are relative, since the guest's clock may be wrong."""
        lease, now = seen["lease"], time.time()
        return cls(
            holder=lease["holder"],
            purpose=lease["purpose"],
            kind=lease["kind"],
            since=now - seen["age"],
            until=None if seen["left"] is None else now + seen["left"],
            token=lease["token"],
            description=describe_lease(seen),
        )

    def json_form(self) -> ListedHold:
        return ListedHold(self.holder, self.purpose, self.kind, self.since, self.until)


def hold_guest(
    name: str, *, reason: str = "manual work", seconds: float = 8 * 3600, progress: Progress = quiet
) -> GuestHold:
    """Hold a guest for manual work, once its run has ended. If the user holds it already, renew that hold."""
    if not 0 < seconds <= _LONGEST_SECONDS:
        raise UsageError("A hold cannot last that long, or no time at all.", "Ask for up to 30 days.")
    if len(reason) > _LONGEST_REASON:
        raise UsageError(f"The reason is over {_LONGEST_REASON} characters.", "Shorten it.")
    purpose = " ".join(reason.split())
    with Session(registry.find(name)) as session:
        seen = lease_of(session)
        if seen and is_mine(session, seen):
            return GuestHold.of(keep(session, {**seen["lease"], "purpose": purpose}, seconds))
        return GuestHold.of(hold(session, purpose, seconds, progress))


def release_guest(name: str, *, force: bool = False) -> GuestHold | None:
    """End the hold on a guest and return it, if there was one. With `force`, it may be someone else's."""
    with Session(registry.find(name)) as session:
        seen = release(session, force=force)
    return GuestHold.of(seen) if seen else None


def hold_on(guest: Guest) -> GuestHold | None:
    """Return who has the guest now, or None if it is free."""
    with Session(guest) as session:
        seen = lease_of(session)
    return GuestHold.of(seen) if seen else None


def lease_of(session: Session) -> Seen | None:
    """Ask the runner for the lease on its guest. There is none if the guest is free."""
    seen: Seen | None = session.ask({"op": "lease", "do": "tell"})
    return seen


def hold(session: Session, purpose: str, seconds: float | None, say: Progress) -> Seen:
    """Wait until the guest is free and hold it. The session then acts under that hold.

    A person's hold lasts for `seconds`. With None it is a controller's, and lasts while that shows signs of life.
    """
    lease: Lease = {
        "holder": session.holder,
        "purpose": purpose,
        "token": os.urandom(8).hex(),
        "kind": "controller" if seconds is None else "person",
        "since": 0,
        "expires": None,
        "resetting": False,
        "earlier": [],
    }
    seen: Seen = session.ask({"op": "lease", "do": "hold", "lease": lease, "seconds": seconds or TERM}, say)
    session.token = lease["token"]
    return seen


def keep(session: Session, lease: Lease, seconds: float) -> Seen:
    """Make the lease last for `seconds` from now."""
    seen: Seen = session.ask({"op": "lease", "do": "keep", "lease": lease, "seconds": seconds})
    return seen


def is_mine(session: Session, seen: Seen) -> bool:
    """Return whether the lease is this user's own hold for manual work."""
    return is_own(seen["lease"], session.holder, None)


def release(session: Session, *, force: bool = False) -> Seen | None:
    """End the hold on the guest and return it. A run is left to finish, unless it is under that hold."""
    seen = lease_of(session)
    if not seen or seen["lease"]["kind"] == "run":
        return None
    if not (force or is_mine(session, seen)):
        raise UsageError(
            f"{session.guest.name} is held by {describe_lease(seen)}.",
            "Ask them to release it, or take it from them with --force.",
        )
    session.ask({"op": "lease", "do": "release", "token": seen["lease"]["token"]})
    return seen


def require_own_desktop(session: Session) -> None:
    """Refuse to look at a desktop that shows another's work. The user's own run or hold is theirs to see."""
    seen = lease_of(session)
    if not seen or seen["lease"]["holder"] == session.holder:
        return
    if not is_own(seen["lease"], session.holder, session.token):
        raise UsageError(
            f"{session.guest.name} is held by {describe_lease(seen)}.",
            "Wait until it is free, or ask them for their TWINRUN_LEASE.",
        )
