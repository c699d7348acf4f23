"""The controller itself, under Windows Python."""

import compileall
import json
import shutil
import subprocess
import sys
from importlib.metadata import distribution, version
from pathlib import Path
from py_compile import PycInvalidationMode

import pytest

import twinrun
from twinrun import folders
from twinrun.guests import bundles
from twinrun.running.agent_bundle import agent_blob
from twinrun.standin.demo import lay_stand_in

pytestmark = [pytest.mark.windows, pytest.mark.long, pytest.mark.timeout(1800)]

LIBRARIES = ("isal", "lazy-loader", "msgspec", "numpy", "platformdirs", "pydantic", "pyyaml", "rich", "typer")
"""What a local check imports, besides a guest's libraries."""


def libraries():
    """Compiled here, which is many times faster than under emulation."""
    wanted = [f"{name}=={version(name)}" for name in (*LIBRARIES, "frida")] + [
        *bundles.WINDOWS_WHEELS,
        "colorama",
    ]
    folder = folders.cache() / "windows-libraries" / bundles._digest((name, b"") for name in wanted)
    if not (folder / "whole").exists():
        install = [
            "pip",
            "install",
            "-q",
            "--platform=win_amd64",
            "--python-version=3.11",
            "--only-binary=:all:",
        ]
        subprocess.run(
            [sys.executable, "-m", *install, "--no-compile", "--upgrade", "-t", folder, *wanted], check=True
        )
        precompile(folder)
        (folder / "whole").touch()
    return folder


def precompile(folder):
    compileall.compile_dir(folder, quiet=2, force=True, invalidation_mode=PycInvalidationMode.UNCHECKED_HASH)


def test_a_local_check_under_windows_python_pins_the_stand_in_and_linux_reads_its_captures(
    rig, rig_folder, lab
):
    package, folder = Path(twinrun.__file__).parent, f"{rig_folder}/controller"
    shutil.copytree(package, "code/twinrun")
    shutil.copytree(
        package.parents[1] / "agent", "code/twinrun/agent", ignore=shutil.ignore_patterns("node_modules")
    )
    # The package is only copied, so it lacks the entry points through which the game plugs in.
    for name in ("METADATA", "entry_points.txt"):
        lab.write(
            f"code/twinrun-{twinrun.__version__}.dist-info/{name}", distribution("twinrun").read_text(name)
        )
    precompile("code")
    lay_stand_in(Path("work"), "windows-x86")
    lab.write("work/one.yaml", Path("work/stand-in.yaml").read_text().partition("control:")[0])
    agent = agent_blob()[1]
    rig.put(
        folder, {"libraries": libraries(), "code": "code", "work": "work", f"home/cache/{agent.name}": agent}
    )

    # NumPy needs functions that Wine's own C library lacks, so this Python uses Microsoft's, which it ships.
    settings = f"TWINRUN_HOME='{folder}/home' PYTHONPATH='{folder}/code;{folder}/libraries'"
    python = f'{settings} WINEDLLOVERRIDES="ucrtbase=n,b;$WINEDLLOVERRIDES" wine C:/Python311/python.exe'
    check = f"{python} -m twinrun check one.yaml --runs 2 --json"
    result = json.loads(rig.admin(f". /rig/wine-env; cd '/{folder}/work'; {check}"))
    assert result["verdict"] == "reproducible-when-pinned"

    subprocess.run(["tar", "-x"], input=rig.admin(f"tar -c -C '/{folder}/work' captures"), check=True)
    captures = [twinrun.open_capture(Path(name.replace("\\", "/"))) for name in result["captures"]]
    a, b = (capture for capture in captures if capture.arm == "pin")
    assert twinrun.verify(a.folder) == []
    assert [each.fields["net_id"] for each in twinrun.events(b)] == [32, 496, 512]
