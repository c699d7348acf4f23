"""Writes a diagnosis as one file that can be attached to a public bug report."""

import contextlib
import getpass
import importlib.metadata
import platform
import re
import socket
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

import twinrun
from twinrun.captures.output_file import write_output
from twinrun.diagnosing.probe_checks import Item
from twinrun.errors import UsageError
from twinrun.guests import ssh_config
from twinrun.guests.registry import Guest

_HIDDEN = "<hidden>"
_DISTINCTIVE = 5
"""A shorter text also occurs by chance inside other words, so it is hidden only where it stands whole."""
_PRIVATE_SHAPES = (
    # The owner of a profile. Python doubles the backslashes of a path that it quotes in an error.
    r"(?<=[\\/]users[\\/]) \\* (?P<private> [^\\/\n]+ )",
    r"(?<=/home/) (?P<private> [^/\s]+ )",
    # An IPv4 address, and then an IPv6 address, which has all eight groups or else two colons in a row.
    r"\b (?P<private> \d{1,3} (?:\.\d{1,3}){3} ) \b",
    r"(?<![\w:]) (?P<private> (?:[\da-f]{1,4}:){7} [\da-f]{1,4} | (?:[\da-f]{1,4}:)+ (?::[\da-f]{1,4})+ ) \b",
    # The fingerprint of a key.
    r"(?P<private> SHA256: [\w+/]{43} )",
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
        # The name of a place is the probe's own text, and every other name is one of twinrun's words.
        subject, space, written = item.name.partition(" ")
        name = subject + space + without(written, private)
        lines.append(f"{'FAIL' if item.fix else 'ok  '}  {name}: {without(item.found, private)}")
        if item.fix:
            lines.append(f"      {without(item.fix, private)}")
    write_output(path, "\n".join([*lines, ""]).encode(), "doctor", force=force)


def without(text: str, private: Iterable[str]) -> str:
    """Return the text without these values, and without all that looks like a name or an address."""
    patterns = [re.compile(shape, re.IGNORECASE | re.VERBOSE) for shape in _PRIVATE_SHAPES]
    patterns += [_pattern_for(spelling) for value in private if value for spelling in _spellings(value)]
    # All is found before any is replaced. Else hiding the address in a URL would save the password beside it.
    hidden = {
        position
        for pattern in patterns
        for match in pattern.finditer(text)
        for position in range(*match.span("private"))
    }
    stretches = groupby(range(len(text)), hidden.__contains__)
    return "".join(
        _HIDDEN if is_hidden else "".join(text[position] for position in positions)
        for is_hidden, positions in stretches
    )


def _spellings(value: str) -> set[str]:
    """Return the ways in which a message may repeat a value: plain, quoted by Python, or as a path."""
    plain = {value, value.replace("\\", "/"), value.replace("/", "\\")}
    return plain | {repr(text)[1:-1] for text in plain}


def _pattern_for(value: str) -> re.Pattern[str]:
    pattern = f"(?P<private>{re.escape(value)})"
    if len(value) < _DISTINCTIVE:
        pattern = rf"(?<![^\W_]){pattern}(?![^\W_])"
    return re.compile(pattern, re.IGNORECASE)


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
