"""Tiny programs and probes for tests, and the command line as a user runs it."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from twinrun import folders
from twinrun.standin.build import compile_c
from twinrun.standin.demo import lay_stand_in

CONFIGS = Path(__file__).parents[2] / "configs"
_HEADERS = "".join(
    f"#include <{name}.h>\n" for name in ("stdint", "stdio", "stdlib", "string", "time", "unistd")
)


def compiled(source, *flags, target="native"):
    """The executable of a few lines of C, with the usual headers and its functions exported. Cached."""
    source = _HEADERS + textwrap.dedent(source)
    path = (
        folders.cache() / "programs" / hashlib.sha256(repr((source, flags, target)).encode()).hexdigest()[:16]
    )
    if not path.exists():
        draft = path.with_name(f"{path.name}-{os.getpid()}")
        draft.mkdir(parents=True)
        (draft / "main.c").write_text(source)
        usual = ["-rdynamic", "-fPIC"] + ["-pie"] * ("-shared" not in flags) if target == "native" else []
        compile_c([draft / "main.c"], draft / "program", target, [*usual, *flags]).replace(path)
        shutil.rmtree(draft)
    return path


def needs(program, package):
    if not shutil.which(program):
        pytest.skip(f"needs the package {package}")


class Lab:
    """A user's folder, which is also the current one. Captures land in `captures`."""

    def __init__(self, folder):
        self.folder, self.captures = folder, folder / "captures"

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), "utf-8")
        return path

    def probe(self, text, c=None, *flags):
        """Writes probe.yaml. With `c`, that is compiled, and the probe runs it as `./program`."""
        if c:
            shutil.copy(compiled(c, *flags), self.folder / "program")
            text = "command: [./program]\ninputs: [program]\n" + textwrap.dedent(text).lstrip("\n")
        return self.write("probe.yaml", text)

    def stand_in(self, target="native"):
        """Lays the stand-in here, and gives its probe, which another may include."""
        return lay_stand_in(self.folder, target)

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "twinrun", *map(str, arguments)]
        # A shell starts a job in the background with Ctrl-C ignored, and its children inherit that.
        command = ["env", "--default-signal=INT", *command]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)

    def cli(self, *arguments, status=0):
        """Runs `twinrun`, checks its exit status and that it shows no traceback, and gives stdout and stderr."""
        process = self.start(*arguments)
        out, err = process.communicate()
        assert "Traceback" not in err, err
        assert process.returncode == status, out + err
        return subprocess.CompletedProcess(arguments, status, out, err)

    def json(self, *arguments, status=0):
        return json.loads(self.cli(*arguments, "--json", status=status).stdout)


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Lab(tmp_path)


@pytest.fixture(params=["local", "ssh"])
def guest(request):
    """Runs the test on this machine, and again through a real sshd."""
    return "local" if request.param == "local" else request.getfixturevalue("ssh_guest")
