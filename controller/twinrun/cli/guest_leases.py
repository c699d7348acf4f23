"""`twinrun guest hold`, `release` and `reset`."""

import re
import time
from typing import Annotated

import typer

import twinrun
from twinrun.cli.common import Json, live_progress, print_json, say
from twinrun.errors import UsageError

Name = Annotated[str, typer.Argument(metavar="NAME", help="What --guest calls it.")]
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def hold(
    name: Name,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="What others are told.")] = "manual work",
    duration: Annotated[str, typer.Option("--for", metavar="TIME", help="Such as 30m, 8h or 2d.")] = "8h",
    json: Json = False,
) -> None:
    """Keep a guest for manual work, once its run has ended. Repeat it to renew your hold."""
    if not (found := re.fullmatch(r"([0-9]{1,7}(?:\.[0-9]{1,3})?)([smhd])", duration.strip())):
        raise UsageError(f"A hold cannot last {duration!r}.", "Write it as 90s, 30m, 8h or 2d, up to 30d.")
    seconds = float(found[1]) * _UNITS[found[2]]
    with live_progress() as progress:
        held = twinrun.hold_guest(name, reason=reason, seconds=seconds, progress=progress)
    variable = f"{name}:{held.token}"
    if json:
        print_json({"guest": name, "lease": held.as_json(), "TWINRUN_LEASE": variable})
    else:
        say(
            f"You hold {name} until {clock_time(held.until)}. `twinrun guest release {name}` ends that sooner."
        )
        say(f"Runs wait for it, yours too, unless they have TWINRUN_LEASE={variable} in their environment.")


def release(
    name: Name,
    force: Annotated[bool, typer.Option("--force", help="Even if the hold is someone else's.")] = False,
    json: Json = False,
) -> None:
    """End your hold on a guest."""
    held = twinrun.release_guest(name, force=force)
    if json:
        print_json({"guest": name, "released": held and held.as_json()})
    else:
        say(f"Released {name}, held by {held.description}." if held else f"There is no hold on {name}.")


def reset(name: Name, json: Json = False) -> None:
    """Run a guest's reset command while holding it, and wait until it answers again."""
    with live_progress() as progress:
        twinrun.reset_guest(name, progress=progress)
    print_json({"guest": name, "reset": True}) if json else say(f"{name} is reset, and answers again.")


def clock_time(seconds: float | None) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
