"""Finds the route to a guest that the user's own `ssh` would take.

`ssh -G` reads the configuration, so Include, Match and the system's file mean what they mean to ssh.
"""

import codecs
import contextlib
import getpass
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from twinrun import folders
from twinrun.errors import UsageError
from twinrun.guests.registry import Guest, split_address

_MOST_JUMPS = 8
_CONNECT_SECONDS = 15
_READ_SECONDS = 30
_NOWHERE = ("/dev/null", "nul", "\\\\.\\nul")
# `ssh -G` joins paths with spaces and quotes none, so a path ends where another can begin.
_NEXT_PATH = re.compile(r" (?=[/~%]|[A-Za-z]:|__PROGRAMDATA__)")


@dataclass(frozen=True)
class Hop:
    """One SSH server on the way to a guest, or the guest's own."""

    host: str
    port: int
    user: str
    known_as: str
    """The host's name in known_hosts."""
    known_hosts: tuple[Path, ...]
    """The files that list its key. A new key goes in the first, unless there is a `kept_key`."""
    kept_key: Path | None
    """Where twinrun keeps the key itself, if the ssh config has ssh forget it, as Vagrant's does."""
    keys: tuple[Path, ...]
    keys_only: bool
    """Whether IdentitiesOnly is set, so that the agent's other keys are not tried."""
    agent: str
    """The agent's socket, the variable that names it, or "none"."""
    proxy_command: str | None
    timeout: float

    def __str__(self) -> str:
        return f"{self.host} port {self.port}"


def route(guest: Guest) -> list[Hop]:
    """Return the jump hosts in order, and then the guest."""
    assert guest.ssh is not None
    config_option = _file_option(guest, "-F", "ssh config", guest.ssh_config)
    if guest.ssh_config:
        _refuse_utf_16(guest.ssh_config.expanduser())
    hop_options = _file_option(guest, "-i", "key", guest.key)
    hops: list[Hop] = []
    destination, port = guest.ssh, guest.port
    for _ in range(_MOST_JUMPS + 1):  # The route is followed backwards, from the guest.
        if port:
            hop_options += ["-p", str(port)]
        settings = _settings([*config_option, *hop_options, "--", destination])
        hops.insert(0, _hop(guest, destination.rpartition("@")[2], settings, jumps=len(hops)))
        if settings.get("proxyjump", ["none"]) == ["none"]:
            return hops
        earlier, _comma, last = settings["proxyjump"][0].rpartition(",")
        destination, port = split_address(last)
        hop_options = ["-J", earlier] if earlier else []
    raise UsageError(
        f"The route to {guest.name} has more than {_MOST_JUMPS} jump hosts.",
        "Look in your ssh config for a ProxyJump that also applies to the jump host itself.",
    )


def _file_option(guest: Guest, flag: str, what: str, file: Path | None) -> list[str]:
    """Return the arguments that give ssh one of the guest's files, or none if the guest names no such file."""
    if not file:
        return []
    if not file.expanduser().is_file():
        raise UsageError(
            f"The {what} file of the guest {guest.name}, {file}, does not exist.", "Correct its path."
        )
    return [flag, str(file.expanduser())]


def _refuse_utf_16(config: Path) -> None:
    """Name the cause if Windows PowerShell's `>` has written the file. ssh would only call its first line bad."""
    with contextlib.suppress(OSError):  # ssh says why it cannot read a file.
        if config.read_bytes().startswith(codecs.BOM_UTF16_LE):
            raise UsageError(
                f"{config} is in UTF-16, which ssh cannot read.",
                "Save it as ASCII. In PowerShell: vagrant ssh-config | Out-File -Encoding ascii FILE",
            )


def _settings(arguments: list[str]) -> dict[str, list[str]]:
    """Return the settings that ssh would use with these arguments. A key that repeats has several values."""
    try:
        done = subprocess.run(
            ["ssh", "-G", "-T", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_READ_SECONDS,
        )
    except FileNotFoundError:
        raise UsageError(
            "There is no ssh on this machine's PATH. twinrun asks it what your ssh config means.",
            "Install the OpenSSH client.",
        ) from None
    except subprocess.TimeoutExpired:
        raise UsageError(
            f"ssh did not read its config within {_READ_SECONDS} s.", "Look for a `Match exec` that hangs."
        ) from None
    if done.returncode:
        raise UsageError(f"ssh refuses its settings:\n{done.stderr.strip()}", "Correct your ssh config.")
    settings: dict[str, list[str]] = {}
    for line in done.stdout.splitlines():
        key, _, value = line.partition(" ")
        settings.setdefault(key, []).append(value)
    return settings


def kept_keys(guest: Guest) -> Path:
    """Return the folder of a guest's host keys. They go by guest, since Vagrant's machines take turns at one port."""
    return folders.config() / "host-keys" / guest.name


def _hop(guest: Guest, alias: str, settings: dict[str, list[str]], jumps: int) -> Hop:
    """Make the hop that is so many jumps before the guest from ssh's settings, and expand tokens such as %h in them."""

    def value(key: str) -> str:
        text = settings.get(key, ["none"])[0]
        return "" if text == "none" else text

    def expand(text: str) -> str:
        return re.sub("%(.)", lambda token: tokens.get(token[1], token[0]), text)

    def paths(texts: list[str]) -> tuple[Path, ...]:
        return tuple(Path(expand(text)).expanduser() for text in texts if text)

    host, port, user = (settings[key][0] for key in ("hostname", "port", "user"))
    tokens = {"%": "%", "h": host, "p": port, "r": user, "n": alias}
    tokens |= {"d": str(Path.home()), "u": getpass.getuser(), "k": value("hostkeyalias") or alias}
    own, shared = (
        paths([path for path in _NEXT_PATH.split(value(key)) if path.lower() not in _NOWHERE])
        for key in ("userknownhostsfile", "globalknownhostsfile")
    )
    return Hop(
        host=host,
        port=int(port),
        user=user,
        known_as=value("hostkeyalias") or (host if port == "22" else f"[{host}]:{port}"),
        known_hosts=own + shared,
        kept_key=None if own else kept_keys(guest) / (f"jump-{jumps}" if jumps else "guest"),
        keys=paths(settings.get("identityfile", [])),
        keys_only=value("identitiesonly") == "yes",
        agent=expand(settings.get("identityagent", ["SSH_AUTH_SOCK"])[0]),
        proxy_command=expand(value("proxycommand")) or None,
        timeout=int(value("connecttimeout") or 0) or _CONNECT_SECONDS,
    )
