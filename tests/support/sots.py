"""The real game's probes, pointed at the stand-in by the manual's own command."""

import contextlib
import io
import json
import runpy
import shutil
import tempfile
from pathlib import Path

import pytest

from support.programs import CONFIGS
from twinrun.standin.build import build

SOTS = CONFIGS / "sots"
REHEARSE = SOTS / "rehearse.py"


def lay_sots(lab, variables=None, *, guest="local"):
    """Puts a rehearsal in the lab, with `variables` over its site.yaml, and gives the native build.

    The script runs in this process, so that it shares the rig's runner.
    """
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        made = Path(scratch, "rehearsal")
        patch.setattr("sys.argv", [str(REHEARSE), str(made), "--guest", guest])
        with contextlib.redirect_stdout(io.StringIO()):
            runpy.run_path(str(REHEARSE), run_name="__main__")
        shutil.copytree(made, lab.folder, dirs_exist_ok=True)
    if variables:
        (lab.folder / "site.yaml").replace(lab.folder / "rehearsed.yaml")
        lab.write("site.yaml", json.dumps({"include": "rehearsed.yaml", "vars": variables}))
    return build()
