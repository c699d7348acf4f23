"""Puts the runner on a guest, and takes it off. The guest needs Python, and no internet or pip."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from twinrun.errors import GuestError, InternalError, UsageError
from twinrun.guests import bootstrap, bundles, protection, shell
from twinrun.guests.registry import Guest
from twinrun.guests.ssh import Connection
from twinrun.guests.ssh_config import Hop
from twinrun.guests.ssh_hosts import HostKey, Trust
from twinrun.guests.waiting import describe_lease, given_token, whoami
from twinrun.progress import Progress, quiet
from twinrun.runner import digests, disk, durable, job, leases, lock, rules, spool
from twinrun.runner.files import displaced

_ANSWER = b"twinrun-answer "
_WORK_SECONDS = 300
# Any Python can parse this much, so an old one can say that it is old. It is all ASCII, whatever the paths.
_SCRIPT = """\
import json, sys, traceback, types, zipfile
if sys.version_info < (3, 11):
    answer = {{"old": sys.version.split()[0]}}
else:
    disk = types.ModuleType("disk")
    exec({disk!a}, vars(disk))
    module = {{"__name__": "bootstrap", "disk": disk}}
    exec({source!a}, module)
    try:
        answer = {{"result": module[{function!a}](*{arguments!a})}}
    except (OSError, zipfile.BadZipFile) as error:
        answer = {{"error": str(error)}}
    except Exception:
        answer = {{"bug": traceback.format_exc()}}
sys.stdout.write("\\n{marker}" + json.dumps(answer) + "\\n")
"""


@dataclass(frozen=True)
class Survey:
    """A guest as it was found."""

    python: str
    """The command that starts its Python."""
    executable: str
    """The path of that Python."""
    version: str
    platform: str
    missing: dict[str, str]
    """The folder's name for each of "runner" and "wheels" that it lacks."""
    current: bool


def setup(
    guest: Guest, fingerprints: Sequence[str] = (), trust: Trust | None = None, progress: Progress = quiet
) -> Survey:
    """Bring a guest to the controller's version, and return how it was before. `fingerprints` overrule `trust`."""

    def listed(_: Hop, key: HostKey) -> bool:
        return key.fingerprint in fingerprints

    with Connection(guest, listed if fingerprints else trust) as connection:
        shown = [key.fingerprint for key in connection.host_keys]
        if unseen := [given for given in fingerprints if given not in shown]:
            raise UsageError(
                f"No host on the way to {guest.name} has the key {unseen[0]}. They show {', '.join(shown)}.",
                "Check the destination and the fingerprint.",
            )
        found = update(connection, progress, check=True)
        if guest.python is None and found.platform.startswith("win"):
            return _past_alias(connection, found)
        return found


def _past_alias(connection: Connection, found: Survey) -> Survey:
    """Return the survey with a command that names Python's own file, if the guest's shell takes one.

    On Windows `python` may be an alias, which does not start over SSH until someone has logged on.
    """
    by_path = connection.guest.model_copy(update={"python": found.executable})
    for python in shell.pythons(by_path):
        if "result" in _ask(connection, python, "survey", _versions_wanted(connection.guest)):
            return replace(found, python=python)
    return found


def obstacles(connection: Connection, python: str) -> list[protection.Obstacle]:
    """Return the parts of Windows' protection that block the runner on this guest."""
    return protection.obstacles(**_call(connection, python, "protection"))


def remove(guest: Guest) -> None:
    """Take the runner off a guest, unless someone holds the guest or the user's files depend on the runner."""
    with Connection(guest) as connection:
        arguments = shell.launcher(guest), _removal_modules(), whoami(), given_token(guest.name)
        answer = _call(connection, survey(connection).python, "remove_if_free", *arguments)
    if "taken" in answer:
        holder = describe_lease(answer["taken"]) if answer["taken"] else "a run"
        raise UsageError(
            f"{guest.name} is held by {holder}. Nothing was removed.",
            f"Wait until it is free, or end a hold with `twinrun guest release {guest.name} --force`.",
        )
    kept = answer["kept"]
    if kept and kept.endswith("displaced"):
        raise UsageError(
            f"Files that may be yours are on {guest.name}, in {kept}. Nothing was removed.",
            "They appeared or changed during runs. Move or delete them first.",
        )
    if kept:
        raise UsageError(
            f"Files of yours are still set aside on {guest.name}, as listed in {kept}. Nothing was removed.",
            "Let the run there finish, or run any probe on that guest, which puts them back. Then try again.",
        )


def _removal_modules() -> dict[str, str]:
    """Return the sources of the modules that read a guest's lease and spool, by name and in the order to load them."""
    sources = {"twinrun": "", "twinrun.runner": "", "twinrun.runner.files": ""}
    for module in (disk, durable, lock, leases, rules, job, digests, displaced, spool):
        sources[module.__name__] = Path(str(module.__file__)).read_text("utf-8")
    return sources


def update(connection: Connection, progress: Progress = quiet, *, check: bool = False) -> Survey:
    """Copy to the guest what it lacks, and return how it was before. `check` also loads Frida and the runner there.

    This takes two commands in all, since starting one is the slow part.
    """
    guest = connection.guest
    found = survey(connection, "prepare")
    uploads = {}
    for part, name in found.missing.items():
        progress(f"Copying the {part} to {guest.name} ({found.platform})")
        archive = bundles.runner() if part == "runner" else bundles.wheels(found.platform, found.version)
        # SFTP only ever creates a new file. Win32-OpenSSH's rename, mkdir and errors are not POSIX's.
        upload = f"upload-{secrets.token_hex(8)}.zip"
        connection.upload(archive, shell.sftp_path(guest, upload))
        uploads[upload] = name
    versions = [bundles.runner_version(), bundles.wheels_version()] if check else []
    if (uploads or check) and (failure := _call(connection, found.python, "install", uploads, *versions)):
        cause = f"The runner does not load on {guest.name}: {failure}"
        if blocking := obstacles(connection, found.python):
            raise GuestError(f"{cause}\n{blocking[0].name}: {blocking[0].found}.", blocking[0].fix)
        raise GuestError(
            cause,
            f"Check that no antivirus has taken frida from {guest.folder} there. Delete its wheels-* folder "
            "to have frida copied again.",
        )
    return found


def survey(connection: Connection, function: str = "survey") -> Survey:
    """Find a Python on the guest that is new enough, and have it call `bootstrap.survey` or `bootstrap.prepare`."""
    guest = connection.guest
    notes = []
    for python in shell.pythons(guest):
        answer = _ask(connection, python, function, _versions_wanted(guest))
        if "old" in answer:
            notes.append(f"{python}: Python {answer['old']} is too old")
        elif "silent" in answer:
            notes.append(f"{python}: {answer['silent']}")
        else:
            return Survey(python=python, **_result(guest, answer))
    raise UsageError(
        "\n  ".join([f"Found no Python 3.11 or later on {guest.name}:", *notes]),
        "Install one there, or name it with --python (`python` in the guests file).",
    )


def _versions_wanted(guest: Guest) -> tuple[str, str, str]:
    """Return the arguments of `bootstrap.survey` and `bootstrap.prepare`."""
    return shell.launcher(guest), bundles.runner_version(), bundles.wheels_version()


def _call(connection: Connection, python: str, function: str, *arguments: object) -> Any:
    """Call a function of `bootstrap` on the guest, and return its result."""
    return _result(connection.guest, _ask(connection, python, function, arguments))


def _ask(connection: Connection, python: str, function: str, arguments: tuple[object, ...]) -> dict[str, Any]:
    """Call a function of `bootstrap` on the guest, with the runner's folder as its first argument.

    The answer has one key. It is `result`, `error`, `bug` or `old` as in `_SCRIPT`, or `silent` if the script gave
    no answer.
    """
    script = _SCRIPT.format(
        source=Path(bootstrap.__file__).read_text("utf-8"),
        disk=Path(disk.__file__).read_text("utf-8"),
        function=function,
        arguments=(shell.folder(connection.guest), *arguments),
        marker=_ANSWER.decode(),
    )
    seconds = None if function in ("survey", "prepare") else _WORK_SECONDS
    output, errors = connection.run(shell.script_command(python), script.encode(), seconds)
    for line in output.splitlines():  # A login script may print around the answer.
        if line.startswith(_ANSWER):
            return dict(json.loads(line.removeprefix(_ANSWER)))
    return {"silent": " ".join((errors or output).decode(errors="replace").split())[-300:] or "no answer"}


def _result(guest: Guest, answer: dict[str, Any]) -> Any:
    """Return the result in an answer, or raise the failure that it reports."""
    if "bug" in answer:
        raise InternalError.traced(f"On {guest.name}: {answer['bug']}")
    if "result" not in answer:
        raise GuestError(
            f"Cannot work in {guest.folder} on {guest.name}: {answer.get('error') or answer.get('silent')}",
            "Check that the disk has room, that the folder may be written, and that no run is using it.",
        )
    return answer["result"]
