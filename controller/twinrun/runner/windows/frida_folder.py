"""Gives Frida a folder in the runner's home for the files that it unpacks.

Frida writes some 55 MB of libraries and helper programs to the temporary folder, and removes them only when it is shut
down in good order. In the runner's home they are cleared away even after a kill, `guest remove` finds them, and one
exclusion keeps a virus scanner from all of twinrun's files.
"""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from twinrun.runner.lock import try_lock

FOLDER = "frida"


@contextlib.contextmanager
def frida_folder(home: Path) -> Iterator[None]:
    """Have Frida unpack into a folder of this runner's own during the block. Enter it before Frida is imported."""
    folder = home / FOLDER / secrets.token_hex(4)
    folder.parent.mkdir(exist_ok=True)
    _clear_abandoned(folder.parent)
    # The lock comes before the folder, so that no other runner takes the folder for an abandoned one.
    with try_lock(folder.with_suffix(".lock")) or contextlib.nullcontext():
        folder.mkdir()
        # Unlike `os.environ`, from which the program's environment is made, this reaches Frida alone.
        os.putenv("TEMP", str(folder))
        yield
    _clear_abandoned(folder.parent)


def _clear_abandoned(parent: Path) -> None:
    """Delete the folders of runners that have ended. A helper program that still runs stays until the next time."""
    for folder in parent.iterdir():
        if not folder.is_dir():
            continue
        with contextlib.suppress(OSError):
            lock = try_lock(folder.with_suffix(".lock"))
            if lock:
                lock.close()
                shutil.rmtree(folder, ignore_errors=True)
                folder.with_suffix(".lock").unlink()
