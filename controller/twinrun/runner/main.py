"""Starts a runner that talks on standard input and output."""

import os
import sys
from pathlib import Path


def serve(home: Path) -> int:
    from twinrun.runner.server import Server  # Frida starts threads, so it is imported after the fork.

    with os.fdopen(os.dup(0), "rb") as reader, os.fdopen(os.dup(1), "wb") as writer:
        os.dup2(2, 1)
        Server(home, reader, writer).serve()
        os._exit(0)  # Frida takes long to shut down, and has nothing left to save.


if sys.platform == "win32":

    def _on_the_desktop(home: Path) -> int:
        """What sshd starts has no desktop and dies with the connection, so it only relays."""
        from twinrun.runner.windows import session

        if not session.is_relayed():
            return session.relay([sys.executable, *sys.orig_argv[1:]], home)
        reader, writer = session.connect()
        from twinrun.runner.server import Server

        Server(home, reader, writer).serve()
        os._exit(0)


def main(home: Path, *, over_ssh: bool = True) -> int:
    home.mkdir(parents=True, exist_ok=True)
    home = home.resolve()
    if sys.platform == "win32":
        return _on_the_desktop(home) if over_ssh else serve(home)
    from twinrun.runner.linux.supervisor import supervise

    return supervise(home, lambda: serve(home))
