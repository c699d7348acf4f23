"""The guest's side of set-up, in the standard library and the runner's `disk` alone.

The controller sends this file to the guest's Python as data, and a copy travels with each runner to
start it. The guest's folder holds:

    twinrun-launch.py    starts the version that it is given
    runner-VERSION/      the runner's sources
    wheels-VERSION/      frida, and on Windows the runner's other libraries
    runner-home/         what the runner keeps

A version's folder appears by one rename, whole, and never changes. So set-up needs no lock.
"""

import contextlib
import os
import re
import sys
import time
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import TYPE_CHECKING, Any

# The script that carries this file to a guest supplies the module. `start` does without it.
if TYPE_CHECKING:
    from twinrun.runner import disk

READY = b"twinrun-runner-ready\n"
LAUNCHER = "twinrun-launch.py"
HOME = "runner-home"
_ABANDONED_SECONDS = 24 * 3600
_PATIENCE_SECONDS = 1.0
_OURS = re.compile(r"(runner|wheels|upload)-[0-9a-f]{16}([-.].*)?")
_LAUNCHER_TEXT = """\
import os, sys
folder = os.path.normpath(os.path.join(os.path.dirname(os.path.abspath(__file__)), {folder!a}))
runner, wheels = sys.argv[1].split("-")
sys.path.insert(0, os.path.join(folder, "runner-" + runner))
import twinrun_bootstrap
sys.exit(twinrun_bootstrap.start(folder, wheels))
"""


def start(folder: str, wheels: str) -> int:
    """Run the runner with this version of its libraries, and return its exit status. The launcher calls this."""
    libraries = Path(folder, _wheels_name(wheels))
    if not libraries.is_dir():
        sys.exit(f"{libraries} is missing")
    sys.path.insert(1, str(libraries))
    from twinrun.runner.main import main

    home = Path(folder, HOME)
    home.mkdir(exist_ok=True)
    if "TWINRUN_PIPE" not in os.environ:  # Else this is the copy that the first one started on the desktop.
        sys.stdout.buffer.write(READY)
        sys.stdout.buffer.flush()
    return main(home)


def survey(folder: str, launcher: str, runner: str, wheels: str) -> dict[str, Any]:
    """Return what this machine is, and which parts of the runner it lacks. Nothing is changed."""
    names = {"runner": f"runner-{runner}", "wheels": _wheels_name(wheels)}
    missing = {part: name for part, name in names.items() if not Path(folder, name).is_dir()}
    return {
        "platform": platform(),
        "executable": sys.executable,
        "version": ".".join(map(str, sys.version_info[:2])),
        "missing": missing,
        "current": not missing and _launcher_is_current(folder, launcher),
    }


def platform() -> str:
    """Return which wheels this Python can load, such as win-amd64 or linux-x86_64."""
    import sysconfig

    name = sysconfig.get_platform()
    if sys.maxsize < 2**32:  # On Linux the name is the kernel's.
        name = name.replace("x86_64", "i686").replace("aarch64", "armv7l")
    return name.replace("linux", "musllinux") if "musl" in EXTENSION_SUFFIXES[0] else name


def protection(folder: str) -> dict[str, Any]:
    """Return the state of Smart App Control, and Defender's detections of the last day, for `protection.obstacles`."""
    found: dict[str, Any] = {"app_control": None, "defender_log": "", "folder": str(Path(folder).absolute())}
    if sys.platform == "win32":
        import subprocess
        import winreg

        policy = r"SYSTEM\CurrentControlSet\Control\CI\Policy"
        with contextlib.suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, policy) as key:
            found["app_control"] = winreg.QueryValueEx(key, "VerifiedAndReputablePolicyState")[0]
        detections = "*[System[EventID=1116 and TimeCreated[timediff(@SystemTime) <= 86400000]]]"
        command = ["wevtutil", "qe", "Microsoft-Windows-Windows Defender/Operational", f"/q:{detections}"]
        command += ["/c:50", "/rd:true", "/f:xml", "/e:Events", "/uni:true"]
        with contextlib.suppress(OSError):
            log = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout
            found["defender_log"] = log.decode("utf-16", errors="replace")
    return found


def prepare(folder: str, launcher: str, runner: str, wheels: str) -> dict[str, Any]:
    """Make the folder ready for uploads and write the launcher. Return the survey from before that."""
    found = survey(folder, launcher, runner, wheels)
    if found["current"]:
        return found
    # On Windows 0o700 leaves only the owner, which for an administrator's login shuts out their desktop.
    Path(folder).mkdir(mode=0o777 if sys.platform == "win32" else 0o700, parents=True, exist_ok=True)
    for path in Path(folder).glob("upload-*"):
        with contextlib.suppress(OSError):  # Another controller may be clearing them too.
            if _OURS.fullmatch(path.name) and path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                disk.remove_tree(path)
    if not _launcher_is_current(folder, launcher):
        draft = Path(f"{launcher}.{os.getpid()}")
        draft.write_text(_launcher_text(folder, launcher))
        disk.rename(draft, Path(launcher))
    return found


def install(folder: str, uploads: dict[str, str], *versions: str) -> str | None:
    """Unpack each upload under its name. Given the versions of a runner and its wheels, return why that does not load."""
    for upload, name in uploads.items():
        _unpack(folder, upload, name)
    try:
        if versions:
            _load(folder, *versions)
    except Exception as error:
        return str(error)
    return None


def _unpack(folder: str, upload: str, name: str) -> None:
    """Unpack an upload beside it, rename the result to `name`, and delete the upload."""
    import zipfile

    archive, target = Path(folder, upload), Path(folder, name)
    draft = archive.with_suffix("")
    try:
        with zipfile.ZipFile(archive) as contents:
            contents.extractall(draft)
        try:
            disk.patiently(lambda: target.is_dir() or draft.rename(target))
        except OSError:
            if not target.is_dir():  # Otherwise another controller was first, with the same contents.
                raise
    finally:
        disk.unlink(archive)
        with contextlib.suppress(OSError):
            disk.remove_tree(draft)


def _load(folder: str, runner: str, wheels: str) -> None:
    """Import Frida and the runner, to see that they work on this machine."""
    sys.path[:0] = [str(Path(folder, name).absolute()) for name in (f"runner-{runner}", _wheels_name(wheels))]
    for module in ("frida", "twinrun.runner.main"):
        __import__(module)


def remove_if_free(
    folder: str, launcher: str, modules: dict[str, str], holder: str, token: str | None
) -> dict[str, Any]:
    """Remove the runner unless another has the guest.

    The runner here may be damaged or of any version, so the code for its leases and spool arrives in `modules`.
    """
    import types

    for name, source in modules.items():
        sys.modules[name] = types.ModuleType(name)
        exec(source, vars(sys.modules[name]))
    from twinrun.runner.leases import Leases, TakenError
    from twinrun.runner.spool import abandon_all

    home = Path(folder, HOME)
    try:
        if home.is_dir():
            Leases(home).require_free(holder, token, _PATIENCE_SECONDS)
            abandon_all(home)
    except TakenError as taken:
        return {"taken": taken.args[0]}
    return {"kept": remove(folder, launcher)}


def remove(folder: str, launcher: str) -> str | None:
    """Delete only what twinrun put here. If files of the user's are kept here, delete nothing and return their place."""
    root = Path(folder).absolute()
    for kept in (root / HOME / "aside", root / HOME / "displaced"):
        if any(disk.kind(path) != "folder" for path in disk.walk(kept.resolve())):
            return kept.as_posix()
    ours = [path for path in root.glob("*") if path.name == HOME or _OURS.fullmatch(path.name)]
    if sys.platform == "win32" and (root / HOME / "task-registered").exists():
        _remove_task(ours)
    disk.unlink(Path(launcher))
    for path in ours:
        disk.remove_tree(path)
    if root.is_dir() and not any(root.iterdir()):
        root.rmdir()
    return None


def _remove_task(ours: list[Path]) -> None:
    """Remove the scheduled task that starts the runner on a Windows desktop, with the newest runner's own code."""
    import subprocess

    # A removal that was cut short leaves versions that are not whole.
    runners = [path for path in ours if (path / "twinrun/runner/windows/session.py").exists()]
    if runners:
        newest = max(runners, key=lambda path: path.stat().st_mtime)
        versions = [newest, *(path for path in ours if path.name.startswith("wheels-"))]
        # In a process of its own, since Windows cannot delete a library that is loaded.
        code = "import sys; sys.path[:0] = sys.argv[1:]\n"
        code += "from twinrun.runner.windows.session import remove_task; remove_task()"
        command = [sys.executable, "-I", "-S", "-B", "-c", code, *map(str, versions)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
        if done.returncode:
            raise OSError(f"the scheduled task was not removed: {done.stderr.strip()}")


def _wheels_name(version: str) -> str:
    # The suffix, as in .cp311-win_amd64.pyd, changes when the guest's Python is replaced by another.
    return f"wheels-{version}-{EXTENSION_SUFFIXES[0].split('.')[1]}"


def _launcher_text(folder: str, launcher: str) -> str:
    return _LAUNCHER_TEXT.format(folder="" if Path(launcher).name == LAUNCHER else folder)


def _launcher_is_current(folder: str, launcher: str) -> bool:
    return Path(launcher).is_file() and Path(launcher).read_text() == _launcher_text(folder, launcher)
