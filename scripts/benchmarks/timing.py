"""What the benchmarks share: a clock, the command line, and floors."""

import compileall
import hashlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import twinrun
from twinrun import folders

TWINRUN = Path(sys.executable).with_name("twinrun")
sys.path.append(str(Path(__file__).parents[2] / "tests"))  # For its sshd and its writer of saves.


@contextmanager
def own_home() -> Iterator[Path]:
    """Set twinrun up as it is once installed, with its bytecode and without the user's guests. The block gets its
    home.
    """
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    compileall.compile_dir(Path(twinrun.__file__).parent, quiet=1)
    os.environ["TWINRUN_CACHE"] = str(folders.cache())
    with tempfile.TemporaryDirectory() as home:
        os.environ["TWINRUN_HOME"] = home
        yield Path(home)


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def command_seconds(*command: object, status: int = 0) -> float:
    """Time a command, which must exit with `status`."""
    began = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    if done.returncode != status:
        raise RuntimeError(f"{done.args} exited with {done.returncode}: {done.stderr[-2000:]}")
    return time.perf_counter() - began


def hash_all(*paths: Path) -> None:
    """Hash these files, and the files in these folders. No command that reads them all can be much quicker."""
    for path in paths:
        for file in (path, *path.rglob("*")):
            if file.is_file():
                with file.open("rb") as stream:
                    hashlib.file_digest(stream, "sha256")
