"""The Windows rig of scripts/windows-rig.sh, as a fixture."""

import ast
import inspect
import io
import os
import secrets
import shlex
import subprocess
import sys
import tarfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from twinrun.errors import UsageError
from twinrun.guests import registry
from twinrun.guests.session import Session
from twinrun.standin.build import build

PROFILE = "C:/users/Zoë Player"
THOROUGH = os.environ.get("TWINRUN_RIG_THOROUGH") == "1"
"""Whether to run also the slow cases that are of the same kind as another test's."""


@dataclass(frozen=True)
class Rig:
    folder: Path
    host = "rig"
    """The alias in `ssh_config` of the login that looks like Windows."""
    admin_host = "rig-admin"
    """The alias of the Linux underneath, where drive C is the folder /C:."""

    @property
    def ssh_config(self):
        return self.folder / "ssh_config"

    def guest(self):
        """The runner's folder stays on the rig's disk, so frida is copied there only once."""
        return registry.Guest(name=self.host, ssh=self.host, ssh_config=self.ssh_config, python="python")

    def linux_guest(self):
        host, python = self.admin_host, "/python/bin/python3.11"
        return registry.Guest(
            name=host, ssh=host, ssh_config=self.ssh_config, python=python, folder="/runner"
        )

    def ssh(self, host, command):
        return ["ssh", "-F", str(self.ssh_config), host, command]

    def cmd(self, command, stdin=b""):
        """Run a command line in cmd.exe."""
        return subprocess.run(self.ssh(self.host, command), input=stdin, capture_output=True)

    def admin(self, command, stdin=b""):
        """The output of a Linux command, which must succeed."""
        done = subprocess.run(self.ssh(self.admin_host, command), input=stdin, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def put(self, folder, files):
        """Copy {name: file or folder here} into a folder such as C:/x."""
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
            for name, source in files.items():
                tar.add(source, name)
        target = shlex.quote(f"/{folder}")
        self.admin(f"mkdir -p {target} && tar -x -C {target}", archive.getvalue())

    def read(self, path):
        return self.admin(f"cat {shlex.quote(f'/{path}')}")

    def remove(self, path):
        self.admin(f"rm -rf {shlex.quote(f'/{path}')}")

    def call(self, folder, function):
        """Run a function's source under Windows Python in `folder`, and return its literal result."""
        source = f"{textwrap.dedent(inspect.getsource(function))}\nprint(ascii({function.__name__}()))"
        done = self.cmd(f'cd "{folder}" && python -', source.encode())
        assert done.returncode == 0, done.stderr.decode(errors="replace")
        return ast.literal_eval(done.stdout.decode().splitlines()[-1])


@pytest.fixture(scope="session")
def rig():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    rig = Rig(Path(os.environ.get("TWINRUN_RIG") or cache / "twinrun-rig"))
    ready = rig.ssh(rig.admin_host, "test -e /run/desktop")
    if not rig.ssh_config.exists() or subprocess.run(ready, capture_output=True, input=b"").returncode:
        pytest.skip("needs the Windows rig: scripts/windows-rig.sh up")
    return rig


@pytest.fixture(scope="session")
def rig_folder(rig):
    """A folder in the Windows user's profile, deleted after the tests."""
    folder = f"{PROFILE}/test-{secrets.token_hex(4)}"
    rig.admin(f"mkdir {shlex.quote(f'/{folder}')}")
    yield folder
    rig.remove(folder)


@pytest.fixture(scope="session")
def idle_runners():
    """For each of the rig's guests, the channel to a runner that an earlier test has finished with."""
    channels = {}
    yield channels
    for channel in channels.values():
        channel.close()


@pytest.fixture(autouse=True)
def share_runners(request, monkeypatch):
    """Has the rig's tests pass their runners on, since starting one under emulation takes as long as several runs."""
    if not request.node.get_closest_marker("windows"):
        return
    idle = request.getfixturevalue("idle_runners")
    connect, close = Session.connect, Session.close

    def borrow(session):
        session._channel = session._channel or idle.pop(session.guest.name, None)
        return connect(session)

    def pass_on(session):
        # After any failure but a refusal, nobody knows what the runner would say next.
        is_sound = sys.exception() is None or isinstance(sys.exception(), UsageError)
        name = session.guest.name
        if session._channel and is_sound and name in (Rig.host, Rig.admin_host) and name not in idle:
            idle[name], session._channel = session._channel, None
        close(session)

    monkeypatch.setattr(Session, "connect", borrow)
    monkeypatch.setattr(Session, "close", pass_on)


@pytest.fixture
def windows_guest(rig):
    """The name of the rig as a guest."""
    registry.add(rig.guest())
    return rig.host


@pytest.fixture(scope="session")
def rig_installation(rig, rig_folder):
    """A folder on the rig in which the 32-bit stand-in is installed."""
    folder = f"{rig_folder}/Stand-in game"
    rig.put(folder, {"stand-in.exe": build("windows-x86").executable})
    return folder
