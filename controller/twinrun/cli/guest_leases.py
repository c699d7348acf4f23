"""`twinrun guest hold`, `release` and `reset`."""

import re
import time
from typing import TYPE_CHECKING, Annotated, Any

import typer

from twinrun.cli.common import Json, live_progress, print_json, say
from twinrun.errors import UsageError

if TYPE_CHECKING:
    from twinrun.guests.registry import Guest
    from twinrun.runner.leases import Seen

Name = Annotated[str, typer.Argument(metavar="NAME", help="What --guest calls it.")]
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_LONGEST = 30 * 86400
_LONGEST_REASON = 200


def hold(
    name: Name,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="What others are told.")] = "manual work",
    duration: Annotated[str, typer.Option("--for", metavar="TIME", help="Such as 30m, 8h or 2d.")] = "8h",
    json: Json = False,
) -> None:
    """Keep a guest for manual work, once its run has ended. Repeat it to renew your hold."""
    from twinrun.guests import holds, registry
    from twinrun.guests.session import Session

    found = re.fullmatch(r"([0-9]{1,7}(?:\.[0-9]{1,3})?)([smhd])", duration.strip())
    seconds = float(found[1]) * _UNITS[found[2]] if found else 0
    if not 0 < seconds <= _LONGEST:
        raise UsageError(f"A hold cannot last {duration!r}.", "Write it as 90s, 30m, 8h or 2d, up to 30d.")
    if len(reason) > _LONGEST_REASON:
        raise UsageError(f"The reason is over {_LONGEST_REASON} characters.", "Shorten it.")
    with Session(registry.find(name)) as session, live_progress() as progress:
        seen = holds.hold_by_hand(session, " ".join(reason.split()), seconds, progress)
    variable = f"{name}:{seen['lease']['token']}"
    if json:
        print_json({"guest": name, "lease": lease_json(seen), "TWINRUN_LEASE": variable})
    else:
        say(f"You hold {name} until {clock_time(seconds)}. `twinrun guest release {name}` ends that sooner.")
        say(f"Runs wait for it, yours too, unless they have TWINRUN_LEASE={variable} in their environment.")


def release(
    name: Name,
    force: Annotated[bool, typer.Option("--force", help="Even if the hold is someone else's.")] = False,
    json: Json = False,
) -> None:
    """End your hold on a guest."""
    from twinrun.guests import holds, registry
    from twinrun.guests.session import Session
    from twinrun.guests.waiting import describe_lease

    with Session(registry.find(name)) as session:
        seen = holds.release(session, force=force)
    if json:
        print_json({"guest": name, "released": lease_json(seen)})
    else:
        say(f"Released {name}, held by {describe_lease(seen)}." if seen else f"There is no hold on {name}.")


def reset(name: Name, json: Json = False) -> None:
    """Run a guest's reset command while holding it, and wait until it answers again."""
    from twinrun.guests import holds, registry
    from twinrun.guests.session import Session

    with Session(registry.find(name)) as session, live_progress() as progress:
        holds.reset(session, progress)
    print_json({"guest": name, "reset": True}) if json else say(f"{name} is reset, and answers again.")


def holder_of(guest: "Guest") -> dict[str, Any]:
    from twinrun.guests import holds
    from twinrun.guests.session import Session
    from twinrun.guests.waiting import describe_lease

    with Session(guest) as session:
        seen = holds.lease_of(session)
    until = f", until {clock_time(seen['left'])}" if seen and seen["left"] else ""
    return {"lease": lease_json(seen), "held": describe_lease(seen) + until if seen else ""}


def clock_time(seconds_from_now: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(time.time() + seconds_from_now))


def lease_json(seen: "Seen | None") -> dict[str, Any] | None:
    """Times are by this machine's clock, in seconds since 1970."""
    if seen is None:
        return None
    lease, now = seen["lease"], time.time()
    times = {"since": now - seen["age"], "until": None if seen["left"] is None else now + seen["left"]}
    return {"holder": lease["holder"], "purpose": lease["purpose"], "kind": lease["kind"], **times}
