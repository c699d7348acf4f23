"""Starts the runner of the guest `local`, which is a process of the controller's own Python."""

import subprocess
import sys
from collections.abc import Sequence
from typing import IO

from twinrun import folders
from twinrun.errors import GuestError
from twinrun.guests.registry import LOCAL, Guest
from twinrun.guests.streams import CHUNK, StreamLink, Streams
from twinrun.runner.leases import JOBS_FOLDER

# Ctrl-C must reach the controller alone, so that the runner lives to put the user's files back.
# Frida needs a console on Windows, and CREATE_NO_WINDOW gives it a hidden one.
if sys.platform == "win32":
    _FLAGS = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
else:
    _FLAGS = 0


def open_link(guest: Guest) -> StreamLink:
    # Each further job has a home of its own, and so its own working folder and lock.
    home = folders.state() if guest == LOCAL else folders.state() / JOBS_FOLDER / guest.name.partition("#")[2]
    # -P: a file in the user's folder named like a module must not take its place.
    return StreamLink(guest.name, start([sys.executable, "-P", "-m", "twinrun.runner", str(home)]))


def start(command: Sequence[str]) -> Streams:
    """Start a process that the terminal's Ctrl-C does not reach, and return its streams."""
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
            creationflags=_FLAGS,
        )
    except OSError as error:
        raise GuestError(
            f"Cannot start a process: {error}.", "Free some memory or processes, and try again."
        ) from error
    stdin, stdout, stderr = process.stdin, process.stdout, process.stderr
    assert stdin
    assert stdout
    assert stderr

    def write(data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[stdin.write(rest) :]

    return Streams(
        read=lambda: _read(stdout),
        read_errors=lambda: _read(stderr),
        write=write,
        end_input=stdin.close,
        status=process.wait,
    )


def _read(pipe: IO[bytes]) -> bytes:
    """Return the next bytes from a pipe, and close the pipe at its end."""
    data = pipe.read(CHUNK)
    if not data:
        pipe.close()
    return data
