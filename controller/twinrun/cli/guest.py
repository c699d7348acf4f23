"""`twinrun guest`: the machines that run programs."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import twinrun
from twinrun.cli import guest_leases
from twinrun.cli.common import Json, print_json, print_table, say
from twinrun.cli.guest_leases import Name

if TYPE_CHECKING:
    from twinrun.guests.install import Survey
    from twinrun.guests.listing import GuestState
    from twinrun.guests.ssh_config import Hop
    from twinrun.guests.ssh_hosts import HostKey

app = typer.Typer(help="Add, list, hold and remove the machines that run programs.", no_args_is_help=True)

Fingerprints = Annotated[
    list[str] | None,
    typer.Option(
        "--fingerprint", metavar="SHA256:...", help="Accept this host key. Repeat it for each jump host."
    ),
]


@app.command()
def add(
    name: Name,
    address: Annotated[str, typer.Argument(metavar="[USER@]HOST[:PORT]", help="Or an ssh config alias.")],
    key: Annotated[Path | None, typer.Option(metavar="FILE", help="A private key to log in with.")] = None,
    ssh_config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="In place of ~/.ssh/config.")
    ] = None,
    python: Annotated[str | None, typer.Option(metavar="COMMAND", help="The guest's Python.")] = None,
    folder: Annotated[str, typer.Option(metavar="DIR", help="The runner's folder there.")] = ".twinrun",
    tag: Annotated[list[str] | None, typer.Option(metavar="WORD", help="A label. Repeatable.")] = None,
    reset: Annotated[
        list[str] | None,
        typer.Option(metavar="WORD", help="A word of the command here that resets it. Repeatable."),
    ] = None,
    fingerprint: Fingerprints = None,
    json: Json = False,
) -> None:
    """Connect to a machine, put the runner on it, and remember it."""
    found = twinrun.add_guest(
        name,
        address,
        key=key,
        ssh_config=ssh_config,
        python=python,
        folder=folder,
        tags=tag or (),
        reset=reset or (),
        fingerprints=fingerprint or (),
        trust=_ask,
        progress=_tell,
    )
    _report(name, found, json)


@app.command()
def setup(name: Name, fingerprint: Fingerprints = None, json: Json = False) -> None:
    """Bring a guest's runner to this version, and check that it loads. Safe to repeat."""
    if found := twinrun.set_up_guest(name, fingerprints=fingerprint or (), trust=_ask, progress=_tell):
        _report(name, found, json)
    elif json:
        print_json({"guest": name, "copied": []})
    else:
        say("The guest local needs no set-up.")


@app.command("list")
def list_guests(json: Json = False) -> None:
    """Show each guest, whether it answers, whether its runner is current, and who holds it."""
    states = twinrun.list_guests()
    if json:
        print_json({"guests": list(map(_as_json, states))})
        return
    rows = [
        [each.guest.name, each.guest.destination, " ".join(each.guest.tags), _state(each), _held(each)]
        for each in states
    ]
    print_table(["Guest", "Destination", "Tags", "State", "Held by"], rows)
    for each in states:
        if each.problem:
            say(f"\n{each.guest.name}: {each.problem}")


@app.command()
def remove(
    name: Name,
    forget: Annotated[bool, typer.Option("--forget", help="Leave the machine untouched.")] = False,
    json: Json = False,
) -> None:
    """Take the runner off a guest, and forget the guest."""
    twinrun.remove_guest(name, forget=forget)
    if json:
        print_json({"guest": name, "runner_removed": not forget})
    else:
        say(f"Forgot {name}. Its runner is still there." if forget else f"Removed {name} and its runner.")


for command in (guest_leases.hold, guest_leases.release, guest_leases.reset):
    app.command()(command)


def _ask(hop: "Hop", key: "HostKey") -> bool:
    if not sys.stdin.isatty():
        return False
    _tell(f"This is the first contact with {hop}. Its {key.kind} key is {key.fingerprint}")
    return typer.confirm("Is that the machine's own key?", err=True)


def _tell(text: str) -> None:
    say(text, stderr=True)


def _report(name: str, found: "Survey", json: bool) -> None:
    if json:
        facts = {"python": found.python, "python_version": found.version, "platform": found.platform}
        print_json({"guest": name, "copied": list(found.missing), **facts})
    else:
        say(f"{name} is ready: Python {found.version} on {found.platform}.")
        say(f"Next: twinrun doctor --guest {name}")


def _as_json(state: "GuestState") -> dict[str, Any]:
    return {
        **{key: getattr(state.guest, key) for key in ("name", "destination", "tags")},
        **{key: getattr(state, key) for key in ("reachable", "current", "problem")},
        "lease": state.hold and state.hold.as_json(),
        "held": _held(state),
    }


def _held(state: "GuestState") -> str:
    if not (hold := state.hold):
        return "(unknown)" if state.current is False else ""
    return hold.description + (f", until {guest_leases.clock_time(hold.until)}" if hold.until else "")


def _state(state: "GuestState") -> str:
    if state.problem:
        return "unusable" if state.reachable else "unreachable"
    if state.hold:
        return "running" if state.hold.kind == "run" else "held"
    return "ready" if state.current else "reachable; its next run updates the runner"
