"""Times the commands whose work has no size. `screenshot` is left out, as it needs a Windows desktop."""

import sys
from functools import partial

from cells import both, markdown
from loopback import loopback_server
from timing import TWINRUN, command_seconds

import twinrun


def _once(*words: object) -> str:
    """Time a command that changes something, and so cannot be repeated."""
    return f"{command_seconds(TWINRUN, *words):.2f}"


def _on(guest: str) -> dict[str, str]:
    return {
        "`demo`": both(["demo", "--guest", guest]),
        "`doctor`": both(["doctor", "--guest", guest], partial(twinrun.doctor, guest=guest)),
    }


def table() -> str:
    local = {"`--help`": both(["--help"]), "`schema`": both(["schema"]), **_on("local")}
    with loopback_server() as server:
        reach = [server.alias, "--ssh-config", server.config, "--python", sys.executable]
        remote = {"`guest add`": _once("guest", "add", "vm", *reach, "--reset", "true"), **_on("vm")}
        remote["`guest list`"] = both(["guest", "list"])
        for verb in ("setup", "hold", "release", "reset", "remove"):
            remote[f"`guest {verb}`"] = _once("guest", verb, "vm")
    return markdown({"Local": local, "SSH": remote})
