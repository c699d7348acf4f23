"""Starts what `session.relay` asked for. The scheduled task runs this file alone, under pythonw.exe.

A request is a folder. It gains a `log` of what the program printed, and `exit` when the program ends.
"""

import importlib
import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING

assert sys.platform == "win32"

if TYPE_CHECKING or __package__:
    from twinrun.runner import disk
else:  # Run alone, this file has no package. `disk` needs only the standard library.
    sys.path.append(str(Path(__file__).parents[1]))
    disk = importlib.import_module("disk")

REQUEST, LOG, EXIT = "request.json", "log", "exit"


def serve(folder: Path) -> None:
    """Run the command that the request in this folder asks for, unless another instance has taken it."""
    try:
        # Creating the log claims the request, should two instances of the task see it.
        log = (folder / LOG).open("xb", buffering=0)
    except FileExistsError:
        return
    with log:
        try:
            request = json.loads((folder / REQUEST).read_bytes())
            disk.unlink(folder / REQUEST)
            code = subprocess.call(
                request["argv"],
                cwd=request["cwd"],
                env=os.environ | request["env"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                creationflags=subprocess.CREATE_NO_WINDOW,  # A hidden console: Frida aborts without one.
            )
        except OSError as error:
            log.write(f"{error}\n".encode())
            code = 1
    publish(folder / EXIT, str(code))


def publish(path: Path, text: str) -> None:
    """Write a file that another process is watching for, so that it never sees half."""
    partial = path.with_suffix(".partial")
    partial.write_text(text, encoding="utf-8")
    disk.rename(partial, path)


if __name__ == "__main__":
    for waiting in Path(sys.argv[1]).glob(f"*/{REQUEST}"):
        threading.Thread(target=serve, args=(waiting.parent,)).start()
