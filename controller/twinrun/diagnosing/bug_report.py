"""Writes a diagnosis as one file that can be attached to a public bug report."""

import contextlib
import getpass
import importlib.metadata
import platform
import re
import socket
from collections.abc import Iterable
from pathlib import Path

import twinrun
from twinrun.captures.output_file import write_output
from twinrun.diagnosing.probe_checks import Item
from twinrun.errors import UsageError
from twinrun.guests import ssh_config
from twinrun.guests.registry import Guest

_HIDDEN = "<hidden>"
_PRIVATE_SHAPES = re.compile(
    r"""
    (?<=[\\/]users[\\/]) [^\\/\n]+       # The owner of a Windows profile.
    | (?<=/home/) [^/\s]+
    | \b \d{1,3} (?:\.\d{1,3}){3} \b     # An IPv4 address.
    | SHA256: [\w+/]{43}                 # The fingerprint of a key.
    """,
    re.IGNORECASE | re.VERBOSE,
)


def write_bug_report(
    path: Path, guest: Guest, items: list[Item], values: Iterable[str], *, force: bool = False
) -> None:
    """Write the versions and the items. The names of people and machines are left out, and so are these `values`."""
    private = {*values, *_names_around(guest)}
    lines = [
        f"twinrun {twinrun.__version__}, with Frida {importlib.metadata.version('frida')} "
        f"and paramiko {importlib.metadata.version('paramiko')}",
        f"Controller: Python {platform.python_version()} on {platform.platform()}",
        f"Guest: {'over SSH' if guest.ssh else 'the controller itself'}",
        "",
    ]
    for item in items:
        lines.append(f"{'FAIL' if item.fix else 'ok  '}  {item.name}: {without(item.found, private)}")
        if item.fix:
            lines.append(f"      {without(item.fix, private)}")
    write_output(path, "\n".join([*lines, ""]).encode(), "doctor", force=force)


def without(text: str, private: Iterable[str]) -> str:
    """Return the text with these words hidden wherever they stand whole, and all that looks like a name or an address."""
    text = _PRIVATE_SHAPES.sub(_HIDDEN, text)
    # A word that holds another goes first, or a part of it would stay.
    for word in sorted(filter(None, private), key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", _HIDDEN, text, flags=re.IGNORECASE)
    return text


def _names_around(guest: Guest) -> list[str]:
    """Return what names the user, this machine, the guest and the hosts on the way to it."""
    names = [str(Path.home()), str(Path.cwd()), getpass.getuser(), socket.gethostname()]
    if guest.ssh is None:
        return names
    names += [
        guest.name,
        *guest.ssh.split("@"),
        *(str(file) for file in (guest.key, guest.ssh_config) if file),
    ]
    with contextlib.suppress(UsageError):  # The route itself may be what is wrong.
        for hop in ssh_config.route(guest):
            names += [hop.host, hop.user, hop.known_as, hop.proxy_command or ""]
            names += map(str, (*hop.keys, *hop.known_hosts))
    return names
