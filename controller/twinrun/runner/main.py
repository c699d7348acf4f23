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


def main(home: Path) -> int:
    home.mkdir(parents=True, exist_ok=True)
    home = home.resolve()
    if sys.platform == "win32":
        return serve(home)
    from twinrun.runner.linux.supervisor import supervise

    return supervise(home, lambda: serve(home))
