import shutil
from pathlib import Path

import pytest

import twinrun
from support.programs import compiled

PUPPET = (Path(__file__).with_name("programs") / "puppet.c").read_text()


@pytest.fixture(scope="session")
def puppet_exe():
    return compiled(PUPPET, "-lgdi32", target="windows-x86")


@pytest.fixture
def puppet(lab, puppet_exe, windows_guest):
    """Runs puppet.exe on the rig, with this argument and these further keys of a probe."""
    shutil.copy(puppet_exe, lab.folder / "puppet.exe")

    def run(argument, keys="", **options):
        lab.write("base.yaml", f"command: [./puppet.exe, {argument}]\ninputs: puppet.exe\ntimeout: 400")
        lab.write("keys.yaml", keys or "description: none")
        return twinrun.run(lab.probe("include: [base.yaml, keys.yaml]"), guest=windows_guest, **options)

    return run


@pytest.fixture(scope="session")
def bench(windows_machine, rig_folder, puppet_exe):
    """A folder on the rig with the runner's sources and puppet.exe."""
    folder = f"{rig_folder}/bench"
    windows_machine.put(
        folder, {"twinrun/runner": Path(twinrun.__file__).with_name("runner"), "puppet.exe": puppet_exe}
    )
    return folder
