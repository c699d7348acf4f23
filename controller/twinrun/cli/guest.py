"""`twinrun guest`: the machines that run programs."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from twinrun.cli import guest_leases
from twinrun.cli.common import Json, console, print_json, say, table
from twinrun.cli.guest_leases import Name
from twinrun.errors import TwinrunError, UsageError

if TYPE_CHECKING:
    from twinrun.guests.install import Survey
    from twinrun.guests.registry import Guest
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
    from twinrun.guests import registry

    guest = registry.new(
        name,
        address,
        key=key and key.expanduser().absolute(),
        ssh_config=ssh_config and ssh_config.expanduser().absolute(),
        python=python,
        folder=folder,
        tags=tag or (),
        reset=reset or (),
    )
    found = _set_up(guest, fingerprint or [])
    registry.add(guest.model_copy(update={"python": found.python}))
    _report(guest, found, json)


@app.command()
def setup(name: Name, fingerprint: Fingerprints = None, json: Json = False) -> None:
    """Bring a guest's runner to this version, and check that it loads. Safe to repeat."""
    from twinrun.guests import registry

    guest = registry.find(name)
    if guest.ssh is not None:
        _report(guest, _set_up(guest, fingerprint or []), json)
    elif json:
        print_json({"guest": name, "copied": []})
    else:
        say("The guest local needs no set-up.")


@app.command("list")
def list_guests(json: Json = False) -> None:
    """Show each guest, whether it answers, whether its runner is current, and who holds it."""
    from concurrent.futures import ThreadPoolExecutor

    from twinrun.guests import registry

    with ThreadPoolExecutor(32) as pool:
        rows = list(pool.map(_describe, registry.guests()))
    if json:
        print_json({"guests": rows})
        return
    cells = [
        [row["name"], row["destination"], " ".join(row["tags"]), _state(row), row["held"]] for row in rows
    ]
    console().print(table(["Guest", "Destination", "Tags", "State", "Held by"], cells))
    for row in rows:
        if row["problem"]:
            say(f"\n{row['name']}: {row['problem']}")


@app.command()
def remove(
    name: Name,
    forget: Annotated[bool, typer.Option("--forget", help="Leave the machine untouched.")] = False,
    json: Json = False,
) -> None:
    """Take the runner off a guest, and forget the guest."""
    from twinrun.guests import install, registry

    guest = registry.find(name)
    if guest.ssh is not None and not forget:
        try:
            install.remove(guest)
        except TwinrunError as error:
            raise type(error)(error.cause, f"{error.fix} To drop only its name, add --forget.") from None
    registry.remove(name)
    if json:
        print_json({"guest": name, "runner_removed": not forget})
    else:
        say(f"Forgot {name}. Its runner is still there." if forget else f"Removed {name} and its runner.")


for command in (guest_leases.hold, guest_leases.release, guest_leases.reset):
    app.command()(command)


def _set_up(guest: "Guest", fingerprints: list[str]) -> "Survey":
    from twinrun.guests import install, ssh

    def trust(hop: "Hop", key: "HostKey") -> bool:
        if fingerprints or not sys.stdin.isatty():
            return key.fingerprint in fingerprints
        say(f"This is the first contact with {hop}. Its {key.kind} key is {key.fingerprint}", stderr=True)
        return typer.confirm("Is that the machine's own key?", err=True)

    with ssh.Connection(guest, trust) as connection:
        shown = [key.fingerprint for key in connection.host_keys]
        if unseen := [given for given in fingerprints if given not in shown]:
            raise UsageError(
                f"No host on the way to {guest.name} has the key {unseen[0]}. They show {', '.join(shown)}.",
                "Check the destination and the fingerprint.",
            )
        return install.update(connection, lambda text: say(text, stderr=True), check=True)


def _report(guest: "Guest", found: "Survey", json: bool) -> None:
    if json:
        facts = {"python": found.python, "python_version": found.version, "platform": found.platform}
        print_json({"guest": guest.name, "copied": list(found.missing), **facts})
    else:
        say(f"{guest.name} is ready: Python {found.version} on {found.platform}.")
        say(f"Next: twinrun check PROBE --guest {guest.name}")


def _describe(guest: "Guest") -> dict[str, Any]:
    row: dict[str, Any] = {"name": guest.name, "destination": guest.destination, "tags": guest.tags}
    row |= {"reachable": False, "current": None, "problem": None, "lease": None, "held": ""}
    try:
        if guest.ssh is None:
            row |= {"reachable": True, "current": True}
        else:
            from twinrun.guests import install, ssh

            with ssh.Connection(guest) as connection:
                row["reachable"] = True
                row["current"] = install.survey(connection).current
        # Only a runner can say who holds the guest, and a listing installs nothing.
        row |= guest_leases.holder_of(guest) if row["current"] else {"held": "(unknown)"}
    except TwinrunError as error:
        row["problem"] = str(error)
    return row


def _state(row: dict[str, Any]) -> str:
    if row["problem"]:
        return "unusable" if row["reachable"] else "unreachable"
    if row["lease"]:
        return "running" if row["lease"]["kind"] == "run" else "held"
    return "ready" if row["current"] else "reachable; its next run updates the runner"
