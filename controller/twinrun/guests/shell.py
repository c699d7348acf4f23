"""Builds command lines that sh, cmd.exe and PowerShell all read alike. Everything else is sent as data."""

import hashlib
import re

from twinrun.guests import bootstrap
from twinrun.guests.registry import Guest

_PLAIN = re.compile(r"[A-Za-z0-9_./][A-Za-z0-9_./:-]*")
_PYTHONS = ("python3", "python", "py -3")
# The guest's own packages and PYTHON* variables must not change what the runner imports.
_ISOLATED = "-I -S"


def pythons(guest: Guest) -> list[str]:
    """Return the commands that may start the guest's Python, likeliest first."""
    if guest.python is None:
        return list(_PYTHONS)
    if _PLAIN.fullmatch(guest.python) or re.search("[\"']", guest.python):
        return [guest.python]
    # It is a command with arguments, or a path with spaces. Only PowerShell wants an & before a quoted path.
    return [guest.python, f'"{guest.python}"', f'& "{guest.python}"']


def folder(guest: Guest) -> str:
    """Return the runner's folder, which is absolute or relative to where the guest starts commands."""
    return guest.folder.replace("\\", "/").removeprefix("~/").rstrip("/") or "/"


def launcher(guest: Guest) -> str:
    """Return the path of the script that starts the runner.

    It lies in the runner's folder if that path needs no quotes, and otherwise where the guest starts commands.
    """
    path = f"{folder(guest)}/{bootstrap.LAUNCHER}"
    if _PLAIN.fullmatch(path):
        return path
    return f"./.twinrun-{hashlib.sha256(path.encode()).hexdigest()[:16]}.py"


def sftp_path(guest: Guest, name: str) -> str:
    """Return SFTP's name for a file in the runner's folder. Win32-OpenSSH calls C:/x `/C:/x`."""
    path = f"{folder(guest)}/{name}"
    return f"/{path}" if re.match("[A-Za-z]:/", path) else path


def launch_command(guest: Guest, python: str, version: str) -> str:
    return f"{python} {_ISOLATED} {launcher(guest)} {version}"


def script_command(python: str) -> str:
    """Return a command that runs the Python script on its standard input."""
    return f"{python} {_ISOLATED} -"
