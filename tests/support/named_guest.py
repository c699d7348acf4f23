"""A Windows guest of the user's own, which `--windows-guest NAME` puts in the rig's place."""

import ast
import base64
import inspect
import io
import textwrap
import zipfile
from dataclasses import dataclass
from pathlib import Path

from twinrun.guests import install, registry, shell
from twinrun.guests.ssh import Connection

_MARK = "answer: "


@dataclass(frozen=True)
class NamedGuest:
    """Offers what `Rig` does for files and functions, through the guest's Python alone."""

    listed: registry.Guest

    def guest(self):
        return self.listed

    def profile(self):
        return self._evaluate("pathlib.Path.home().as_posix()")

    def make_folder(self, folder):
        self._evaluate(f"os.makedirs({folder!a})")

    def put(self, folder, files):
        """Copy {name: file or folder here} into a folder such as C:/x."""
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w", strict_timestamps=False) as contents:
            for name, source in files.items():
                for path in [Path(source), *Path(source).rglob("*")]:
                    contents.write(path, Path(name) / path.relative_to(source))
        text = base64.b64encode(archive.getvalue())
        self._evaluate(f"zipfile.ZipFile(io.BytesIO(base64.b64decode({text!a}))).extractall({folder!a})")

    def read(self, path):
        return self._evaluate(f"pathlib.Path({path!a}).read_bytes()")

    def listing(self, folder):
        return self._evaluate(f"sorted(os.listdir({folder!a}))")

    def remove(self, path):
        self._evaluate(f"shutil.rmtree({path!a})")

    def call(self, folder, function):
        """Run a function's source in `folder`, and return its literal result."""
        source = textwrap.dedent(inspect.getsource(function))
        preparation = f"os.chdir({folder!a})\nsys.path.insert(0, {folder!a})\n{source}"
        return self._evaluate(f"{function.__name__}()", preparation)

    def _evaluate(self, expression, preparation=""):
        script = "import base64, io, os, pathlib, shutil, sys, zipfile\n"
        script += f"{preparation}\nprint('\\n{_MARK}' + ascii({expression}))\n"
        with Connection(self.listed) as connection:
            python = self.listed.python or install.survey(connection).python
            output, errors = connection.run(shell.script_command(python), script.encode(), 600)
        _, found, answer = output.decode(errors="replace").rpartition(_MARK)
        assert found, errors.decode(errors="replace")
        return ast.literal_eval(answer.strip())
