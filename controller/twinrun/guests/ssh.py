"""One SSH connection to a guest, on which nothing can hang."""

import contextlib
import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self

import paramiko

from twinrun.errors import GuestError, TwinrunError
from twinrun.guests import ssh_hosts
from twinrun.guests.registry import Guest
from twinrun.guests.ssh_config import Hop, route
from twinrun.guests.ssh_hosts import HostKey, KnownHost, Trust
from twinrun.guests.ssh_login import log_in
from twinrun.guests.ssh_proxy import Proxy
from twinrun.guests.streams import CHUNK, Streams

ANSWER_SECONDS = 60.0
_WINDOW = 16 << 20
_PACKET = 1 << 17
_CHECK = "Check that the machine is up, that its SSH server runs, and that `ssh` reaches it."

# Without a handler, logging prints paramiko's tracebacks for failures that are reported here in words.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


@contextlib.contextmanager
def _as_lost_connection() -> Iterator[None]:
    """Turn paramiko's own failures into the `OSError` that every other stream raises when it breaks."""
    try:
        yield
    except (EOFError, paramiko.SSHException) as error:
        raise ConnectionError(str(error) or "the connection was closed") from error


def _order_algorithms(transport: paramiko.Transport, known: list[KnownHost]) -> None:
    """Prefer the GCM ciphers, and the kinds of host key that known_hosts has for this server.

    A server has several keys, and must show one of a kind that we can check.
    """
    known_kinds = {entry.key.kind for entry in known if not entry.revoked}

    def is_unknown(algorithm: str) -> bool:
        kind = "ssh-rsa" if "rsa" in algorithm else algorithm
        return kind not in known_kinds

    options = transport.get_security_options()
    options.ciphers = sorted(options.ciphers, key=lambda name: "gcm" not in name)
    options.key_types = sorted(options.key_types, key=is_unknown)


def _tunnel(carrier: paramiko.Transport, hop: Hop) -> paramiko.Channel:
    """Open a tunnel to `hop` that, like a socket, can always be closed.

    Closing a channel writes to its carrier, which may have gone. The thread of the connection in the tunnel closes it,
    and would print a traceback.
    """
    tunnel = carrier.open_channel("direct-tcpip", (hop.host, hop.port), ("127.0.0.1", 0))
    close = tunnel.close

    def close_quietly() -> None:
        with contextlib.suppress(OSError), _as_lost_connection():
            close()

    tunnel.close = close_quietly  # type: ignore[method-assign]
    return tunnel


class Connection:
    """A connection to a guest through its jump hosts, if it has any. Every wait on it has a deadline."""

    def __init__(self, guest: Guest, trust: Trust | None = None) -> None:
        self.guest = guest
        self.host_keys: list[HostKey] = []
        self._transports: list[paramiko.Transport] = []
        self._proxy: Proxy | None = None
        try:
            for hop in route(guest):
                self._enter(hop, trust)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        # Outermost first: closing a tunnel writes to the connection that carries it, which may be stuck.
        for transport in self._transports:
            transport.close()
        if self._proxy:
            self._proxy.close()

    def start(self, command: str) -> Streams:
        """Start a command in the guest's login shell, and return its streams."""
        with self.deadline(f"start a command on {self.guest.name}"):
            channel = self._transports[-1].open_session()
            channel.exec_command(command)

        def write(data: bytes) -> None:
            # sendall copies all that is left after each packet.
            with _as_lost_connection():
                for start in range(0, len(data), _PACKET):
                    channel.sendall(data[start : start + _PACKET])

        def read(receive: Callable[[int], bytes]) -> bytes:
            # Receiving also sends, to widen the window, and so it can fail in every way that sending can.
            with _as_lost_connection():
                return receive(CHUNK)

        def end_input() -> None:
            with _as_lost_connection():
                channel.shutdown_write()

        def status() -> int | None:
            value = channel.recv_exit_status()
            return None if value == -1 else value

        return Streams(
            read=lambda: read(channel.recv),
            read_errors=lambda: read(channel.recv_stderr),
            write=write,
            end_input=end_input,
            status=status,
        )

    def run(self, command: str, script: bytes, seconds: float | None) -> tuple[bytes, bytes]:
        """Run a command with `script` as its input, and return its standard output and standard error."""
        streams = self.start(command)
        errors: list[bytes] = []

        def listen() -> None:
            with contextlib.suppress(OSError):  # Reading the output reports a lost connection.
                errors.extend(iter(streams.read_errors, b""))

        listener = threading.Thread(target=listen, daemon=True)
        listener.start()
        with self.deadline(f"run `{command}` on {self.guest.name}", seconds):
            with contextlib.suppress(OSError):  # A command that does not exist takes no input.
                streams.write(script)
                streams.end_input()
            output = b"".join(iter(streams.read, b""))
            listener.join()
            if streams.status() is None and not self._transports[-1].is_active():
                raise EOFError
        return output, b"".join(errors)

    def upload(self, source: Path, target: str) -> None:
        fix = "Check that the guest's disk has room, and that its sshd_config has the sftp Subsystem."
        with self.deadline(f"copy a file to {target} on {self.guest.name}", fix=fix) as progressed:
            sftp = paramiko.SFTPClient.from_transport(self._transports[-1])
            assert sftp is not None
            with sftp:
                sftp.put(source, target, callback=lambda *_: progressed())

    @contextlib.contextmanager
    def deadline(
        self, doing: str, seconds: float | None = None, fix: str = _CHECK
    ) -> Iterator[Callable[[], None]]:
        """Turn failures in the block into a `GuestError`, and cut the connection after `seconds` without progress.

        Cutting it is the one thing that wakes every one of paramiko's waits. The block gets a function to call
        whenever it makes progress. `doing` completes the error's "Cannot ...".
        """
        limit = seconds or ANSWER_SECONDS
        done, expired = threading.Event(), threading.Event()
        last = time.monotonic()

        def progressed() -> None:
            nonlocal last
            last = time.monotonic()

        def watch() -> None:
            while not done.wait(last + limit - time.monotonic()):
                if time.monotonic() >= last + limit:
                    expired.set()
                    self.close()
                    return

        threading.Thread(target=watch, daemon=True, name="ssh deadline").start()
        try:
            yield progressed
            if expired.is_set():
                raise TimeoutError
        except (OSError, EOFError, paramiko.SSHException, paramiko.SFTPError, TwinrunError) as error:
            if expired.is_set() or isinstance(error, TimeoutError):
                reason = f"no answer within {limit:g} s"
            elif isinstance(error, TwinrunError):
                raise
            else:
                reason = getattr(error, "strerror", None) or str(error) or "the connection was closed"
            proxy = f"\nThe ProxyCommand {self._proxy.last_words()}" if self._proxy else ""
            raise GuestError(f"Cannot {doing}: {reason.rstrip('.')}.{proxy}", fix) from error
        finally:
            done.set()

    def _enter(self, hop: Hop, trust: Trust | None) -> None:
        """Connect to the next host on the route, check its key, and log in."""
        known = ssh_hosts.entries(hop)
        with self.deadline(f"reach {hop} for the guest {self.guest.name}", hop.timeout):
            transport = paramiko.Transport(
                self._dial(hop), default_window_size=_WINDOW, default_max_packet_size=_PACKET
            )
            self._transports.append(transport)
            transport.banner_timeout = transport.handshake_timeout = transport.auth_timeout = 2 * hop.timeout
            _order_algorithms(transport, known)
            transport.start_client()
            shown = transport.get_remote_server_key()
        self.host_keys.append(HostKey(shown.get_name(), shown.asbytes()))
        # Outside any deadline, since `trust` may ask a person.
        ssh_hosts.verify(self.guest.name, hop, self.host_keys[-1], known, trust)
        with self.deadline(f"log in on {hop} for the guest {self.guest.name}", hop.timeout):
            log_in(transport, hop)

    def _dial(self, hop: Hop) -> socket.socket | paramiko.Channel:
        """Open the way to a host: a tunnel through the host before it, its ProxyCommand, or a socket."""
        if self._transports:
            return _tunnel(self._transports[-1], hop)
        if hop.proxy_command:
            self._proxy = Proxy(hop.proxy_command)
            return self._proxy.socket
        connection = socket.create_connection((hop.host, hop.port), hop.timeout)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection
