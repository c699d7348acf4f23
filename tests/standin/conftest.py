"""The stand-in is checked with Frida alone, so that a fault in twinrun cannot hide one here."""

import gzip
import shutil
import subprocess
from itertools import count

import frida
import pytest

from twinrun.standin.build import build

PRELUDE = """
const records = [];
rpc.exports.records = () => records;
const at = name => Module.getGlobalExportByName(name);
const hook = (name, onEnter, onLeave) => Interceptor.attach(at(name), {onEnter, onLeave});
const words = (address, n) => Array.from(new Uint32Array(address.readByteArray(4 * n)));
const u32 = value => value.toUInt32();
"""
WAIT = """
const idle = new Promise(done => Interceptor.attach(Module.getGlobalExportByName('fgets'), () => done()));
rpc.exports.wait = () => idle;
"""


class Run:
    def __init__(self, folder, records):
        self.folder, self.records = folder, records

    def save(self, name="(Autosave).sav"):
        return gzip.decompress((self.folder / "SavedGames" / name).read_bytes())


@pytest.fixture(scope="module")
def game():
    return build()


@pytest.fixture
def new_folder(game, tmp_path):
    numbers = count()
    return lambda: shutil.copytree(game.saves, tmp_path / str(next(numbers)) / "SavedGames").parent


@pytest.fixture
def play(game, new_folder):
    """Ends one turn for each save named, in one process, which waits for input while it is inspected."""

    def run(*saves, script=None, settings=()):
        folder = new_folder()
        actions = [word for save in saves for word in ("--load", save, "--end-turn", "--menu")]
        command = [str(game.executable), *settings, *actions]
        if script is None:
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            return Run(folder, None)
        device = frida.get_local_device()
        pid = device.spawn([*command, "--stdin"], cwd=str(folder), stdio="pipe")
        try:
            agent = device.attach(pid).create_script(PRELUDE + script + WAIT)
            agent.load()
            device.resume(pid)
            agent.exports_sync.wait()
            return Run(folder, agent.exports_sync.records())
        finally:
            device.kill(pid)

    return run
