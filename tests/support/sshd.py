"""Real OpenSSH servers on loopback, as the current user, with keys and an ssh config of their own."""

import contextlib
import getpass
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from twinrun.guests import registry


def keygen(path, kind="ed25519", passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-f", path], check=True)
    return path


def public(key):
    return " ".join(Path(f"{key}.pub").read_text().split()[:2])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def reserved_port():
    """Yield a port for a server that starts many times. Meanwhile the system gives it to no other test."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


class Sshd:
    """A server that its `config` calls `alias`. Logins start in `home`, never in the user's real one.

    `login` is sh that runs before each command, and may replace the shell: the command is in `$command`.
    `sftp` replaces the command that serves SFTP. `settings` go first in sshd_config.
    """

    def __init__(self, folder, alias="vm", *, login="", sftp=None, settings=""):
        self.program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")
        server = sftp or shutil.which(
            "sftp-server", path="/usr/lib/openssh:/usr/libexec/openssh:/usr/lib/ssh"
        )
        if not (self.program and server and shutil.which("ssh")):
            pytest.skip("needs the package openssh-server")
        self.folder, self.alias, self.settings = Path(folder), alias, settings
        self.home = self.folder / "José's home"
        self.home.mkdir(parents=True)
        self.host_key, self.key = keygen(self.folder / "host_key"), keygen(self.folder / "key")
        self.authorized_keys = self.folder / "authorized_keys"
        self.authorized_keys.write_text(public(self.key) + "\n")
        self.known_hosts = self.folder / "known hosts"
        self.config, self.log = self.folder / "ssh_config", self.folder / "log"
        self._commands = self.folder / "commands"
        self._commands.touch()
        (self.folder / "login").write_text(
            f'command=$SSH_ORIGINAL_COMMAND; cd "{self.home}"; export HOME="$PWD"\n'
            f'printf "%s\\n" "$command" >> "{self._commands}"\n'
            f'case $command in sftp|"sftp ") exec {server};; esac\n'
            f'{login}\neval "exec $command"\n'
        )
        self.process = None
        self._reservation = contextlib.ExitStack()
        self.port = self._reservation.enter_context(reserved_port())
        self.start()
        self.known_hosts.write_text(f"[127.0.0.1]:{self.port} {public(self.host_key)}\n")
        self.config.write_text(self.stanza())

    def stanza(self, *lines):
        """This server's part of an ssh config. `lines` win over the usual ones."""
        usual = [
            "HostName 127.0.0.1",
            f"Port {self.port}",
            f"User {getpass.getuser()}",
            f'UserKnownHostsFile "{self.known_hosts}"',
            "GlobalKnownHostsFile none",
            "IdentityAgent none",
            "ConnectTimeout 60",
        ]
        if not any(line.startswith("IdentityFile") for line in lines):
            usual.append(f'IdentityFile "{self.key}"')
        return "\n  ".join([f"Host {self.alias}", *lines, *usual]) + "\n"

    def guest(self, name=None, **settings):
        """A guest on this server, neither registered nor set up."""
        usual = {"ssh": self.alias, "ssh_config": self.config, "python": sys.executable}
        return registry.Guest(name=name or self.alias, **usual | settings)

    def commands(self):
        """What it has been asked to run, with "sftp" for the subsystem."""
        return [line.strip() for line in self._commands.read_text().splitlines()]

    def connections(self):
        """The server's own processes for the connections that are open."""
        found = []
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if child.name().startswith("sshd"):
                    found.append(child)
        return found

    def drop_connections(self):
        """As when the network fails: what the connections started is left running."""
        for process in self.connections():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()

    def start(self):
        """Starts it. After `stop` it has the same port, which no other test can take meanwhile."""
        assert self._listen(), self.log.read_text()

    def stop(self):
        if self.process:
            # Or a controller that tries again at once would get a connection that outlives the server.
            # `send_signal` would reap a server that a test has killed, and `connections` could not ask about it.
            os.kill(self.process.pid, signal.SIGSTOP)
            self.drop_connections()
            self.process.kill()
            self.process.wait()
            self.process = None

    def close(self):
        """Stops it for good, and gives up its port."""
        self.stop()
        self._reservation.close()

    def _listen(self):
        if os.geteuid() == 0:  # Debian's service makes this folder, and no service runs here.
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
        config = self.folder / "sshd_config"
        config.write_text(
            f"{self.settings}\nListenAddress 127.0.0.1:{self.port}\n"
            f'HostKey "{self.host_key}"\nAuthorizedKeysFile "{self.authorized_keys}"\n'
            "PidFile none\nStrictModes no\nUsePAM no\nPermitUserRC no\nAuthenticationMethods publickey\n"
            "MaxStartups 200\nSubsystem sftp sftp\n"
            # The user's shell starts the forced command, and must not find their start-up files.
            f'SetEnv "HOME={self.home}"\nForceCommand exec /bin/sh "{self.folder}/login"\n'
        )
        self.log.write_text("")
        self.process = subprocess.Popen(
            [self.program, "-D", "-f", config, "-E", self.log], stdin=subprocess.DEVNULL
        )
        while self.process.poll() is None:
            if "Server listening" in self.log.read_text():
                return True
            time.sleep(0.005)
        self.process = None
        return False


@pytest.fixture
def closed_port():
    """A port that refuses every connection for as long as the test lasts."""
    with reserved_port() as port:
        yield port


@pytest.fixture
def start_sshd(tmp_path_factory):
    """Starts servers of this test's own, with `Sshd`'s arguments."""
    with contextlib.ExitStack() as stack:

        def start(alias="vm", **options):
            server = Sshd(tmp_path_factory.mktemp("sshd"), alias, **options)
            stack.callback(server.close)
            return server

        yield start


@pytest.fixture(scope="session")
def shared_sshd(tmp_path_factory):
    """One server for all tests, set up once. A test that stops a server takes `start_sshd`."""
    from twinrun.guests import install

    server = Sshd(tmp_path_factory.mktemp("sshd"))
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TWINRUN_HOME", str(server.folder / "controller"))
            install.setup(server.guest())
        yield server
    finally:
        server.close()


@pytest.fixture
def add_ssh_guest(shared_sshd, tmp_path_factory):
    """Registers a set-up guest with a runner home of its own, on `server` or the shared one."""

    def add(name, server=None, **settings):
        folder = tmp_path_factory.mktemp("guest")
        for part in (shared_sshd.home / ".twinrun").iterdir():
            if part.is_file():
                shutil.copy(part, folder)
            elif part.name != "runner-home":
                (folder / part.name).symlink_to(part)
        registry.add((server or shared_sshd).guest(name, folder=str(folder), **settings))
        return name

    return add


@pytest.fixture
def ssh_guest(add_ssh_guest):
    """The name of a guest that is ready for a run over SSH."""
    return add_ssh_guest("vm")
