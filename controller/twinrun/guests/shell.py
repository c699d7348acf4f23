"""Command lines that sh, cmd.exe and PowerShell all read alike. Everything else is sent as data."""

import hashlib
import re

from twinrun.guests import bootstrap
from twinrun.guests.registry import Guest

_PLAIN = re.compile(r"[A-Za-z0-9_./][A-Za-z0-9_./:-]*")
_PYTHONS = ("python3", "python", "py -3")
# The guest's own packages and PYTHON* variables must not change what the runner imports.
_ISOLATED = "-I -S"


def pythons(guest: Guest) -> list[str]:
    """The commands that may start the guest's Python, likeliest first."""
    if guest.python is None:
        return list(_PYTHONS)
    if _PLAIN.fullmatch(guest.python) or re.search("[\"']", guest.python):
        return [guest.python]
    # A command with arguments; or a path with spaces, which PowerShell alone wants an & before.
    return [guest.python, f'"{guest.python}"', f'& "{guest.python}"']


def folder(guest: Guest) -> str:
    """The runner's folder: absolute, or relative to the one in which the guest starts commands."""
    return guest.folder.replace("\\", "/").removeprefix("~/").rstrip("/") or "/"


def launcher(guest: Guest) -> str:
    """In the runner's folder if a command line can name that, and otherwise where commands start."""
    path = f"{folder(guest)}/{bootstrap.LAUNCHER}"
    if _PLAIN.fullmatch(path):
        return path
    return f"./.twinrun-{hashlib.sha256(path.encode()).hexdigest()[:16]}.py"


def sftp_path(guest: Guest, name: str) -> str:
    """A file in the runner's folder. Win32-OpenSSH calls C:/x `/C:/x`."""
    path = f"{folder(guest)}/{name}"
    return f"/{path}" if re.match("[A-Za-z]:/", path) else path


def launch_command(guest: Guest, python: str, version: str) -> str:
    return f"{python} {_ISOLATED} {launcher(guest)} {version}"


def script_command(python: str) -> str:
    """Runs the script on its standard input."""
    return f"{python} {_ISOLATED} -"
