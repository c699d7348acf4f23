"""Real findings, made once for each module that reads them."""

import shutil

import pytest

import twinrun
from support.programs import Lab

STAND_IN = """
include: stand-in.yaml
generators:
  RNG:
    algorithm: mt19937
    object: this
    state: 4
    index: 0x9c8
    seed: {at: RNG_Seed, value: arg0}
    draws:
      NextUInt: {at: RNG_NextUInt, words: 1}
      NextInt: {at: RNG_NextInt, bound: arg0}
      NextFloat: {at: RNG_NextFloat, words: 1}
      Chance: {at: RNG_Chance, words: 1}
    regions:
      TryResearchCandidate: {at: TryResearchCandidate, object: this+0x134, id: u32(this)}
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
    lab.probe(STAND_IN)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(lab.folder)
        patch.setenv("TWINRUN_HOME", str(tmp_path_factory.mktemp("home")))
        return lab, twinrun.check("probe.yaml", runs=3)


@pytest.fixture
def checked(checked_once, lab):
    """The stand-in's check, with its folder copied here: so every test also reads a store that has moved."""
    shutil.copytree(checked_once[0].folder, lab.folder, dirs_exist_ok=True)
    return checked_once[1]
