"""Checks a server's key against known_hosts. The check cannot be turned off."""

import base64
import hashlib
import hmac
import re
from collections.abc import Callable
from dataclasses import dataclass

from twinrun.errors import UsageError
from twinrun.guests.ssh_config import Hop


@dataclass(frozen=True)
class HostKey:
    kind: str
    blob: bytes

    @property
    def fingerprint(self) -> str:
        return "SHA256:" + base64.b64encode(hashlib.sha256(self.blob).digest()).decode().rstrip("=")


@dataclass(frozen=True)
class KnownHost:
    """One line of a known_hosts file."""

    key: HostKey
    revoked: bool
    place: str
    """The file and the line number, for messages."""


Trust = Callable[[Hop, HostKey], bool]
"""Decides whether to accept a host that known_hosts does not list."""


def parse(text: str, name: str, file: str) -> list[KnownHost]:
    """Return the entries for one host. As in ssh, a line that makes no sense is passed over.

    paramiko's own reader knows no wildcard and no @revoked, and fails on @cert-authority.
    """
    found = []
    for number, line in enumerate(text.split("\n"), 1):
        words = line.split()
        marker = words.pop(0) if words and words[0][0] in "@#" else ""
        try:
            if marker in ("", "@revoked") and len(words) >= 3 and _matches(words[0], name.lower()):
                key = HostKey(words[1], base64.b64decode(words[2], validate=True))
                found.append(KnownHost(key, bool(marker), f"{file}, line {number}"))
        except ValueError:
            continue
    return found


def _matches(hosts: str, name: str) -> bool:
    """Return whether a line's first word names this host. It is a hashed name, or patterns of which `!` excludes."""
    if hosts.startswith("|1|"):
        salt, digest = map(base64.b64decode, hosts[3:].split("|"))
        return hmac.digest(salt, name.encode(), "sha1") == digest
    matched = False
    for pattern in hosts.lower().split(","):
        regex = re.escape(pattern.removeprefix("!")).replace(r"\*", ".*").replace(r"\?", ".")
        if re.fullmatch(regex, name):
            if pattern.startswith("!"):
                return False
            matched = True
    return matched


def entries(hop: Hop) -> list[KnownHost]:
    """Return what the hop's known_hosts files say of it. Once twinrun keeps a key, the others can only revoke."""
    files = [file for file in (hop.kept_key, *hop.known_hosts) if file and file.is_file()]
    try:
        texts = {file: file.read_text("utf-8-sig", "replace") for file in files}
    except OSError as error:
        raise UsageError(f"Cannot read known_hosts: {error}.", "Correct its permissions.") from None
    listed = {file: parse(text, hop.known_as, str(file)) for file, text in texts.items()}
    kept = listed.pop(hop.kept_key, []) if hop.kept_key else []
    # The other files know a host by its port, at which another of Vagrant's machines may now answer.
    return kept + [entry for found in listed.values() for entry in found if entry.revoked or not kept]


def verify(guest: str, hop: Hop, key: HostKey, known: list[KnownHost], trust: Trust | None) -> None:
    """Raise an error unless the key is known to be the host's, or `trust` accepts it. Then it is remembered."""
    shown = f"{hop} shows the {key.kind} key {key.fingerprint}"
    for entry in known:
        if entry.revoked and entry.key == key:
            raise UsageError(f"{shown}, which is revoked in {entry.place}.", "Give that machine a new key.")
    valid = [entry for entry in known if not entry.revoked]
    if any(entry.key == key for entry in valid):
        return
    if valid:
        raise UsageError(
            f"The host key has changed: {shown}, but {valid[0].place} has {valid[0].key.fingerprint}.",
            "Another machine may be answering in its place. If you know why it changed, delete that line "
            "and accept the new key with `twinrun guest add` or `twinrun guest setup`.",
        )
    if not (trust and trust(hop, key)):
        raise UsageError(
            f"{shown}, which is not in known_hosts and was not accepted.",
            f"Compare it with `ssh-keygen -lf` of the host's public key, on that machine. Then give "
            f"--fingerprint {key.fingerprint} to `twinrun guest add` or `twinrun guest setup {guest}`.",
        )
    _remember(hop, key)


def _remember(hop: Hop, key: HostKey) -> None:
    fix = "Set UserKnownHostsFile in your ssh config to a file that you can write."
    file = hop.kept_key or hop.known_hosts[0]
    # A file of twinrun's own is about one host, which keeps its key when it is given another port.
    name = "*" if hop.kept_key else hop.known_as
    if file.exists() and not file.is_file():
        raise UsageError(f"There is no known_hosts file to keep the key of {hop} in.", fix)
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lacks_last_newline = file.exists() and file.read_bytes()[-1:] not in (b"", b"\n")
        line = f"{name} {key.kind} {base64.b64encode(key.blob).decode()}\n"
        if lacks_last_newline:
            line = "\n" + line
        with file.open("ab") as stream:
            stream.write(line.encode())
    except OSError as error:
        raise UsageError(f"Cannot keep the key of {hop}: {error}.", fix) from None
