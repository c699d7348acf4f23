"""`twinrun guest`: the machines that run programs."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import twinrun
from twinrun.cli import common, guest_leases
from twinrun.cli.guest_leases import Name
from twinrun.views.console import print_json, say

if TYPE_CHECKING:
    from twinrun.guests.install import Survey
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
    json: common.Json = False,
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
    _present_set_up(name, found, json=json)


@app.command()
def setup(name: Name, fingerprint: Fingerprints = None, json: common.Json = False) -> None:
    """Bring a guest's runner to this version, and check that it loads. Safe to repeat."""
    found = twinrun.set_up_guest(name, fingerprints=fingerprint or (), trust=_ask, progress=_tell)
    _present_set_up(name, found, json=json)


@app.command("list")
def list_guests(json: common.Json = False) -> None:
    """Show each guest, whether it answers, whether its runner is current, and who holds it."""
    from twinrun.views import guests as view

    states = twinrun.list_guests()
    if json:
        print_json({"guests": list(map(view.state_json, states))})
    else:
        common.print_sections(view.listing(states))


@app.command()
def remove(
    name: Name,
    forget: Annotated[bool, typer.Option("--forget", help="Leave the machine untouched.")] = False,
    json: common.Json = False,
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
    """Ask the user whether to trust a new host key. Without a terminal the answer is no."""
    if not sys.stdin.isatty():
        return False
    _tell(f"This is the first contact with {hop}. Its {key.kind} key is {key.fingerprint}")
    return typer.confirm("Is that the machine's own key?", err=True)


def _tell(text: str) -> None:
    say(text, stderr=True)


def _present_set_up(name: str, found: "Survey | None", *, json: bool) -> None:
    from twinrun.views import guests as view

    if json:
        print_json(view.set_up_json(name, found))
    else:
        common.print_sections(view.set_up(name, found))
