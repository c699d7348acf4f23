"""Starts a runner that talks on standard input and output."""

import contextlib
import os
import sys
from pathlib import Path
from typing import BinaryIO, NoReturn


def _serve(home: Path, reader: BinaryIO, writer: BinaryIO) -> NoReturn:
    with contextlib.ExitStack() as stack:
        if sys.platform == "win32":
            from twinrun.runner.windows.frida_folder import frida_folder

            stack.enter_context(frida_folder(home))
        from twinrun.runner.server import Server  # Frida starts threads, so it is imported after the fork.

        Server(home, reader, writer).serve()
    os._exit(0)  # Frida takes long to shut down, and has nothing left to save.


def serve(home: Path) -> int:
    """Serve on the standard streams. Whatever else is printed goes to standard error, and so garbles no message."""
    with os.fdopen(os.dup(0), "rb") as reader, os.fdopen(os.dup(1), "wb") as writer:
        os.dup2(2, 1)
        _serve(home, reader, writer)


def main(home: Path, *, over_ssh: bool = True) -> int:
    """Run a runner in the way that this system needs, and return its exit status."""
    home.mkdir(parents=True, exist_ok=True)
    home = home.resolve()
    if sys.platform == "win32":
        from twinrun.runner.windows import session

        if not over_ssh:
            return serve(home)
        if session.is_relayed():
            _serve(home, *session.connect())
        try:
            # What sshd starts has no desktop and dies with the connection, so it only relays.
            return session.relay([sys.executable, *sys.orig_argv[1:]], home)
        except OSError as error:
            sys.exit(str(error))
    else:
        from twinrun.runner.linux.supervisor import supervise

        return supervise(home, lambda: serve(home))
