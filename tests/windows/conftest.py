import compileall
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path
from py_compile import PycInvalidationMode

import pytest

import twinrun
from twinrun import folders

PUPPET = Path(__file__).with_name("programs") / "puppet.c"
WHEELS = ("frida", "mss", "pydirectinput-rgx")


@pytest.fixture(scope="session")
def bench(rig, rig_folder, tmp_path_factory):
    """A folder on the rig with the runner, its libraries and puppet.exe."""
    here = tmp_path_factory.mktemp("bench")
    wheels = folders.cache() / "test-wheels" / "_".join(map(version, WHEELS))
    if len(list(wheels.glob("*.whl"))) < len(WHEELS):
        download = ["pip", "download", "-q", "--platform=win_amd64", "--only-binary=:all:", "--no-deps"]
        wanted = [f"{name}=={version(name)}" for name in WHEELS]
        subprocess.run([sys.executable, "-m", *download, "-d", wheels, *wanted], check=True)
    for wheel in wheels.glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(here)
    shutil.copytree(Path(twinrun.__file__).with_name("runner"), here / "twinrun" / "runner")
    compileall.compile_dir(here, quiet=2, force=True, invalidation_mode=PycInvalidationMode.UNCHECKED_HASH)
    build = ["ziglang", "cc", "-target", "x86-windows-gnu", "-O1", "-s", PUPPET, "-lgdi32"]
    subprocess.run([sys.executable, "-m", *build, "-o", here / "puppet.exe"], check=True)
    folder = f"{rig_folder}/bench"
    rig.put(folder, {path.name: path for path in here.iterdir()})
    return folder
