"""`twinrun guest hold`, `release` and `reset`."""

import re
from typing import Annotated

import typer

import twinrun
from twinrun.cli import common
from twinrun.errors import UsageError
from twinrun.views.console import live_progress, print_json, say

Name = Annotated[str, typer.Argument(metavar="NAME", help="What --guest calls it.")]
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def hold(
    name: Name,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="What others are told.")] = "manual work",
    duration: Annotated[str, typer.Option("--for", metavar="TIME", help="Such as 30m, 8h or 2d.")] = "8h",
    json: common.Json = False,
) -> None:
    """Keep a guest for manual work, once its run has ended. Repeat it to renew your hold."""
    from twinrun.views import guests as view

    if not (found := re.fullmatch(r"([0-9]{1,7}(?:\.[0-9]{1,3})?)([smhd])", duration.strip())):
        raise UsageError(f"A hold cannot last {duration!r}.", "Write it as 90s, 30m, 8h or 2d, up to 30d.")
    seconds = float(found[1]) * _UNITS[found[2]]
    with live_progress() as progress:
        held = twinrun.hold_guest(name, reason=reason, seconds=seconds, progress=progress)
    variable = f"{name}:{held.token}"
    if json:
        print_json({"guest": name, "lease": held.as_json(), "TWINRUN_LEASE": variable})
    else:
        common.print_sections(view.hold_taken(name, held.until, variable))


def release(
    name: Name,
    force: Annotated[bool, typer.Option("--force", help="Even if the hold is someone else's.")] = False,
    json: common.Json = False,
) -> None:
    """End your hold on a guest."""
    held = twinrun.release_guest(name, force=force)
    if json:
        print_json({"guest": name, "released": held and held.as_json()})
    else:
        say(f"Released {name}, held by {held.description}." if held else f"There is no hold on {name}.")


def reset(name: Name, json: common.Json = False) -> None:
    """Run a guest's reset command while holding it, and wait until it answers again."""
    with live_progress() as progress:
        twinrun.reset_guest(name, progress=progress)
    if json:
        print_json({"guest": name, "reset": True})
    else:
        say(f"{name} is reset, and answers again.")
