"""What a page takes its reader to have: the mark `given: NAME` asks for the fixture `given_NAME`."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from support.examples import Reader
from support.programs import CONFIGS, needs
from support.sshd import reserved_port
from twinrun.standin.demo import lay_screens


def install(name, script):
    path = Path(os.environ["PATH"].split(os.pathsep)[0], name)
    path.write_text(script)
    path.chmod(0o755)


@pytest.fixture
def reader(lab, monkeypatch, request):
    """In a folder with a clone's configs and the stand-in, and with this Python's programs on the path."""
    needs("perl", "perl")
    shutil.copytree(CONFIGS, "configs", ignore=shutil.ignore_patterns("site.yaml", "captures"))
    lab.stand_in()
    lay_screens(lab.folder)
    (lab.folder / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{lab.folder / 'bin'}{os.pathsep}{Path(sys.executable).parent}", os.pathsep)
    install("uv", '#!/bin/sh\n[ "$1" = run ] && shift && exec "$@"\n')  # The environment is already made.
    with Reader(lambda name: request.getfixturevalue(f"given_{name}")) as reader:
        yield reader


@pytest.fixture
def given_ssh_config(lab, start_sshd):
    """An ssh config in which the alias vm140 is a server on loopback."""
    shutil.copy(start_sshd("vm140").config, lab.folder / "ssh_config")


@pytest.fixture
def given_guests(add_ssh_guest):
    for name in ("vm140", "vm141"):
        add_ssh_guest(name, tags=("lab",), reset=("true",))


@pytest.fixture
def given_engine(lab):
    """`my-engine --ai-seed SEEDS [--save FILE]`, which is the stand-in with those seeds."""
    install(
        "my-engine",
        f"""#!{sys.executable}
import argparse, shutil, twinrun
parser = argparse.ArgumentParser()
parser.add_argument("--ai-seed", required=True)
parser.add_argument("--save", default="mine.sav")
given = parser.parse_args()
run = twinrun.run({str(lab.folder / "stand-in.yaml")!r}, seeds=[given.ai_seed], captures="engine")
assert not run.faults
shutil.copyfile(run.capture.output("SavedGames/(Autosave).sav"), given.save)
""",
    )


@pytest.fixture
def given_bsdgames():
    needs("/usr/games/arithmetic", "bsdgames")


@pytest.fixture
def given_doom():
    needs("/usr/games/crispy-doom", "crispy-doom")


@pytest.fixture
def given_moria():
    needs("/usr/games/moria", "moria")
    if not os.access("/var/games/moria/scores.dat", os.W_OK):
        pytest.skip("needs the group games, or root")


@pytest.fixture
def given_openttd():
    needs("/usr/games/openttd", "openttd")


@pytest.fixture
def given_address(monkeypatch):
    monkeypatch.setenv("HOST", "127.0.0.1")
    with reserved_port() as port:
        monkeypatch.setenv("PORT", str(port))
        yield
