"""Logging in with the user's keys, from their agent and their key files."""

import contextlib
import os
import socket
import sys
from collections.abc import Iterator
from pathlib import Path

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from paramiko.agent import AgentSSH
from paramiko.pkey import UnknownKeyType

from twinrun.errors import UsageError
from twinrun.guests.ssh_config import Hop


def log_in(transport: paramiko.Transport, hop: Hop) -> None:
    """Try the user's keys in turn. If none is accepted, the error says what became of each."""
    notes: list[str] = []
    with _agent_keys(hop) as agent_keys:
        for label, key in _keys(hop, agent_keys, notes):
            try:
                transport.auth_publickey(hop.user, key)
            except paramiko.SSHException:
                if not transport.is_active() and not notes:
                    raise
            if transport.is_authenticated():
                return
            notes.append(f"{label} was refused.")
            if not transport.is_active():
                notes.append("The server then hung up.")
                break
    raise UsageError(
        "\n  ".join([f"Cannot log in as {hop.user} on {hop}:", *(notes or ["No key was found."])]),
        "Check the user, and name the key with --key or IdentityFile, or load it with ssh-add. Its public "
        "half belongs in the guest's ~/.ssh/authorized_keys or, for a Windows administrator, in "
        r"%ProgramData%\ssh\administrators_authorized_keys.",
    )


def _keys(hop: Hop, agent_keys: list[paramiko.PKey], notes: list[str]) -> Iterator[tuple[str, paramiko.PKey]]:
    """Yield each key to try, with its name for messages. Why a key file is unusable is added to `notes`.

    The keys that the user named come first, since a server hangs up after a few wrong ones.
    """
    others = {key.get_base64(): key for key in agent_keys}
    for file in hop.keys:
        if (public := _public_half(file)) in others:
            yield f"{file}, in the agent,", others.pop(public)
        elif file.is_file():
            try:
                key = paramiko.PKey.from_path(file)
            except (TypeError, paramiko.PasswordRequiredException):  # The first is cryptography's.
                notes.append(f"{file} is encrypted, and twinrun asks for no passphrase: ssh-add it.")
            except (
                OSError,
                ValueError,
                UnsupportedAlgorithm,
                UnknownKeyType,
                paramiko.SSHException,
            ):
                notes.append(f"{file} cannot be read as an Ed25519, ECDSA or RSA private key.")
            else:
                yield str(file), key
    if not hop.keys_only:
        yield from ((f"The agent's key {key.fingerprint}", key) for key in others.values())


def _public_half(file: Path) -> str:
    """Return the public key that lies beside a key file, in base 64, or "" if there is none."""
    public = file if file.suffix == ".pub" else Path(f"{file}.pub")
    with contextlib.suppress(OSError, IndexError):
        return public.read_text("utf-8", "replace").split()[1]
    return ""


@contextlib.contextmanager
def _agent_keys(hop: Hop) -> Iterator[list[paramiko.PKey]]:
    """Give the block the keys that the user's agent holds. An agent that does not answer holds none."""
    with contextlib.ExitStack() as stack:
        agent_keys: list[paramiko.PKey] = []
        with contextlib.suppress(OSError, paramiko.SSHException):
            if hop.agent != "none":
                agent_keys += _open_agent(hop, stack).get_keys()
        yield agent_keys


def _open_agent(hop: Hop, stack: contextlib.ExitStack) -> AgentSSH:
    if sys.platform == "win32":
        return stack.enter_context(contextlib.closing(paramiko.Agent()))
    # paramiko.Agent knows no IdentityAgent, and would wait for ever on a stuck agent.
    connection = stack.enter_context(socket.socket(socket.AF_UNIX))
    connection.settimeout(hop.timeout / 2)
    connection.connect(str(Path(os.environ.get(hop.agent.removeprefix("$"), hop.agent)).expanduser()))
    agent = AgentSSH()
    agent._connect(connection)  # type: ignore[attr-defined, unused-ignore]
    return agent
