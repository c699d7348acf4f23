"""The Windows rig of scripts/windows-rig.sh, or a guest in its place, as fixtures."""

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

from support.named_guest import NamedGuest
from twinrun.errors import UsageError
from twinrun.guests import registry
from twinrun.guests.session import Session
from twinrun.standin.build import build

PROFILE = "C:/users/Zoë Player"
NAMED_GUEST = pytest.StashKey[NamedGuest]()


def pytest_addoption(parser):
    parser.addoption(
        "--windows-guest", metavar="NAME", help="run the Windows tests on this guest, and not on the rig"
    )


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "rig: needs Wine or the Linux under the rig, without naming its fixture"
    )
    # Each test gets an empty registry, so the user's own is read now.
    if name := config.getoption("--windows-guest"):
        try:
            guest = registry.find(name)
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None
        if guest.ssh is None:
            raise pytest.UsageError("--windows-guest needs a guest that `twinrun guest add` has added.")
        config.stash[NAMED_GUEST] = NamedGuest(guest)


def pytest_collection_modifyitems(config, items):
    """Leaves out, for a named guest, the tests that need Wine or the Linux under the rig."""
    if NAMED_GUEST in config.stash:
        config.hook.pytest_deselected(items=list(filter(needs_the_rig, items)))
        items[:] = [item for item in items if not needs_the_rig(item)]


def needs_the_rig(item):
    return "rig" in item.fixturenames or item.get_closest_marker("rig")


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

    def profile(self):
        return PROFILE

    def make_folder(self, folder):
        self.admin(f"mkdir {shlex.quote(f'/{folder}')}")

    def listing(self, folder):
        return sorted(self.admin(f"ls -A {shlex.quote(f'/{folder}')}").decode().splitlines())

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
def windows_machine(request):
    """The Windows machine under test: the guest that --windows-guest names, or else the rig."""
    return request.config.stash.get(NAMED_GUEST, None) or request.getfixturevalue("rig")


@pytest.fixture(scope="session")
def rig_folder(windows_machine):
    """A folder in the Windows user's profile, deleted after the tests."""
    folder = f"{windows_machine.profile()}/twinrun-test-{secrets.token_hex(4)}"
    windows_machine.make_folder(folder)
    yield folder
    windows_machine.remove(folder)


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
def windows_guest(windows_machine):
    """The name of that machine as a guest."""
    registry.add(windows_machine.guest())
    return windows_machine.guest().name


@pytest.fixture(scope="session")
def rig_installation(windows_machine, rig_folder):
    """A folder on the rig in which the 32-bit stand-in is installed."""
    folder = f"{rig_folder}/Stand-in game"
    windows_machine.put(folder, {"stand-in.exe": build("windows-x86").executable})
    return folder
