"""Holding, releasing and resetting guests by hand."""

import time
from dataclasses import dataclass
from typing import Any

from twinrun.errors import UsageError
from twinrun.guests import holds, registry
from twinrun.guests.registry import Guest
from twinrun.guests.session import Session
from twinrun.guests.waiting import describe_lease
from twinrun.progress import Progress, quiet
from twinrun.runner.leases import Seen

_LONGEST = 30 * 86400
_LONGEST_REASON = 200


@dataclass(frozen=True)
class Hold:
    """Who has a guest. Times are by this machine's clock, in seconds since 1970."""

    holder: str
    purpose: str
    kind: str
    since: float
    until: float | None
    token: str | None
    """Runs go ahead under this hold if TWINRUN_LEASE has `GUEST:TOKEN`."""
    description: str

    def as_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("holder", "purpose", "kind", "since", "until")}


def _hold(seen: Seen) -> Hold:
    lease, now = seen["lease"], time.time()
    times = now - seen["age"], None if seen["left"] is None else now + seen["left"]
    return Hold(
        lease["holder"], lease["purpose"], lease["kind"], *times, lease["token"], describe_lease(seen)
    )


def hold_on(guest: Guest) -> Hold | None:
    with Session(guest) as session:
        seen = holds.lease_of(session)
    return _hold(seen) if seen else None


def hold_guest(
    name: str, *, reason: str = "manual work", seconds: float = 8 * 3600, progress: Progress = quiet
) -> Hold:
    """Waits for the guest's run to end. Renews the user's own hold, if they have one."""
    if not 0 < seconds <= _LONGEST:
        raise UsageError("A hold cannot last that long, or no time at all.", "Ask for up to 30 days.")
    if len(reason) > _LONGEST_REASON:
        raise UsageError(f"The reason is over {_LONGEST_REASON} characters.", "Shorten it.")
    with Session(registry.find(name)) as session:
        return _hold(holds.hold_by_hand(session, " ".join(reason.split()), seconds, progress))


def release_guest(name: str, *, force: bool = False) -> Hold | None:
    """Gives the hold that it ended. With `force`, that may be someone else's."""
    with Session(registry.find(name)) as session:
        seen = holds.release(session, force=force)
    return _hold(seen) if seen else None


def reset_guest(name: str, *, progress: Progress = quiet) -> None:
    with Session(registry.find(name)) as session:
        holds.reset(session, progress)
