"""Real findings, made once for each module that reads them."""

import shutil

import pytest

import twinrun
from support.generators import STAND_IN_GENERATOR
from support.programs import Lab

PREDICTIONS = """
predictions:
  pins are enough: {verdict: reproducible-when-pinned}
  twelve commands: {value: /Sim/ModCount, equals: 12}
  the control has as many: {value: /Sim/ModCount, equals: 12, workload: control}
  left for later: {calls: {RunAI: 3}, tested_by: sweep}
"""


@pytest.fixture(scope="session")
def checked_once(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("checked"))
    lab.stand_in()
    lab.probe(f"include: stand-in.yaml{STAND_IN_GENERATOR}{PREDICTIONS}")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(lab.folder)
        patch.setenv("TWINRUN_HOME", str(tmp_path_factory.mktemp("home")))
        return lab, twinrun.check("probe.yaml", runs=3)


@pytest.fixture
def checked(checked_once, lab):
    """The stand-in's check, with its folder copied here: so every test also reads a store that has moved."""
    shutil.copytree(checked_once[0].folder, lab.folder, dirs_exist_ok=True)
    return checked_once[1]
