"""The two archives that a guest is given: the runner's sources, and the libraries that it imports."""

import functools
import hashlib
import importlib.metadata
import subprocess
import sys
import tempfile
import threading
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from twinrun import folders
from twinrun.errors import GuestError
from twinrun.guests import bootstrap
from twinrun.runner.durable import Draft

RUNNER = Path(__file__).parent.parent / "runner"
# What twinrun.runner.windows imports. Each is installed without its dependencies, so list those too.
WINDOWS_WHEELS = ("mss==10.2.0", "pydirectinput-rgx==2.1.3.1")
_DOWNLOAD_SECONDS = 900
_building = threading.Lock()

ArchiveFiles = Iterable[tuple[str, bytes]]
"""The files of an archive, each as its path in the archive and its contents."""


def runner_version() -> str:
    """Return a digest of the runner's sources, so that any change to them is a new version."""
    return _digest(_sources(RUNNER))


@functools.cache
def wheels_version() -> str:
    """Return a digest of the names and versions of the libraries that the runner imports."""
    return _digest((name, b"") for name in (_frida_requirement(), *WINDOWS_WHEELS))


def runner() -> Path:
    """Return the archive of the runner's sources."""
    return _archive(f"runner-{runner_version()}", lambda: _sources(RUNNER))


def wheels(platform: str, python: str) -> Path:
    """Return the archive of libraries for a guest with this `bootstrap.platform()` and this version of Python."""

    def files() -> Iterator[tuple[str, bytes]]:
        wanted = list(WINDOWS_WHEELS) if platform.startswith("win") else []
        if platform == bootstrap.platform():  # frida's wheel serves every version of Python.
            yield from _installed("frida")
        else:
            wanted.append(_frida_requirement())
        if wanted:
            yield from _downloaded(wanted, platform, python)

    return _archive(f"wheels-{wheels_version()}-{_digest([(platform, python.encode())])}", files)


def wheel_tags(platform: str) -> list[str]:
    """Return the names that wheels use for this platform. pip adds the older tags that each one implies."""
    system, _, rest = platform.partition("-")
    if system == "linux":
        return [f"manylinux2014_{rest}", f"manylinux_2_17_{rest}", f"manylinux_2_5_{rest}"]
    if system == "musllinux":
        return [f"musllinux_1_2_{rest}", f"musllinux_1_1_{rest}"]
    return [platform.replace("-", "_").replace(".", "_")]


def _frida_requirement() -> str:
    return f"frida=={importlib.metadata.version('frida')}"


@functools.cache
def _sources(package: Path) -> ArchiveFiles:
    """Return the runner's files, with the bootstrap module that starts it and an empty `twinrun` package."""
    files = sorted(path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return (
        ("twinrun_bootstrap.py", Path(bootstrap.__file__).read_bytes()),
        ("twinrun/__init__.py", b""),
        *((f"twinrun/runner/{path.relative_to(package).as_posix()}", path.read_bytes()) for path in files),
    )


def _digest(files: ArchiveFiles) -> str:
    digest = hashlib.sha256()
    for name, data in files:
        digest.update(f"{name}\0{len(data)}\0".encode() + data)
    return digest.hexdigest()[:16]


def _installed(name: str) -> Iterator[tuple[str, bytes]]:
    """Yield the files of a library as it is installed on the controller."""
    for file in importlib.metadata.files(name) or ():
        if file.suffix != ".pyc":
            yield file.as_posix(), file.read_binary()


def _downloaded(requirements: list[str], platform: str, python: str) -> Iterator[tuple[str, bytes]]:
    """Download the wheels for another platform or version of Python with pip, and yield their files."""
    cause = f"Cannot download {', '.join(requirements)} for Python {python} on {platform}"
    fix = "The controller needs a package index for this, once. Offline, set PIP_FIND_LINKS to the wheels."
    with tempfile.TemporaryDirectory(dir=folders.cache()) as folder:
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-input", "--no-deps"]
        command += ["--disable-pip-version-check", "--only-binary=:all:", f"--python-version={python}"]
        command += [f"--dest={folder}", *(f"--platform={tag}" for tag in wheel_tags(platform)), *requirements]
        try:
            done = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=_DOWNLOAD_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise GuestError(f"{cause} within {_DOWNLOAD_SECONDS} s.", fix) from None
        if done.returncode:
            raise GuestError(f"{cause}:\n{done.stderr.strip()[-1000:]}", fix)
        for wheel in sorted(Path(folder).glob("*.whl")):
            with zipfile.ZipFile(wheel) as contents:
                yield from ((name, contents.read(name)) for name in contents.namelist())


def _archive(name: str, files: Callable[[], ArchiveFiles]) -> Path:
    """Return the cached archive of this name. If there is none yet, build it from `files()`."""
    path = folders.cache() / "guests" / f"{name}.zip"
    with _building:  # Many guests are set up at once, and need the same download.
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            with Draft(path) as draft:
                with zipfile.ZipFile(draft.file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                    for member, data in files():
                        archive.writestr(member, data)
                draft.publish()
    return path
