"""The product as others get it."""

import json
import shutil
import site
import subprocess
import sys
import tomllib
from pathlib import Path

from support.programs import CONFIGS, needs

ROOT = CONFIGS.parent


def test_built_as_a_wheel_it_runs_check_and_the_demo_from_any_folder(lab, tmp_path_factory):
    needs("uv", "uv")
    work = tmp_path_factory.mktemp("wheel")
    for name in ("agent", "controller"):
        shutil.copytree(
            ROOT / name, work / "source" / name, ignore=shutil.ignore_patterns("node_modules", "*.egg-info")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, work / "source")
    subprocess.run(["uv", "build", "-q", "--wheel", "-o", work, work / "source"], check=True)
    subprocess.run(["uv", "venv", "-q", "-p", sys.executable, work / "env"], check=True)
    python = work / "env/bin/python"
    subprocess.run(["uv", "pip", "install", "-q", "--no-deps", "-p", python, *work.glob("*.whl")], check=True)
    # The libraries are this environment's. Its own twinrun is out of reach, as a path's .pth files are not read.
    (next(work.glob("env/lib/*/site-packages")) / "libraries.pth").write_text(site.getsitepackages()[0])
    shutil.rmtree(work / "source")

    def installed(*arguments):
        return subprocess.run(
            [work / "env/bin/twinrun", *arguments], capture_output=True, text=True, check=True
        ).stdout

    where = subprocess.check_output([python, "-c", "import twinrun.agent as a; print(a.__file__)"], text=True)
    assert Path(where).is_relative_to(work)
    assert (
        json.loads(installed("check", CONFIGS / "perl-rand.yaml", "--json"))["verdict"]
        == "reproducible-when-pinned"
    )
    assert "reproducible-when-pinned" in installed("demo")
    installed("report")
    assert "reproducible-when-pinned" in next(lab.folder.rglob("*.html")).read_text()


def test_help_imports_no_heavy_library():
    code = "import sys, twinrun.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"numpy", "frida", "paramiko", "pydantic", "rich", "yaml", "jinja2"}.isdisjoint(loaded)


def test_a_local_run_imports_neither_numpy_nor_paramiko(lab):
    code = f"import sys, twinrun; twinrun.run({str(CONFIGS / 'perl-rand.yaml')!r}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"numpy", "paramiko"}.isdisjoint(loaded)


def test_the_readme_installs_the_versions_that_a_checkout_gets():
    day = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["uv"]["exclude-newer"]
    assert f"uv tool install . --exclude-newer {day} " in (ROOT / "README.md").read_text()
