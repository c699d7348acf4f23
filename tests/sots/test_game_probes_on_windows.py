"""The probes of configs/sots, against the 32-bit stand-in, over SSH and through its window."""

import pytest

import twinrun
from support.sots import lay_sots

pytestmark = [pytest.mark.windows, pytest.mark.timeout(1800)]


@pytest.mark.parametrize("probe", ["pin-seed.yaml", "pin-runai.yaml"])
def test_bare_runs_differ_and_either_pin_makes_saves_and_generators_equal(
    lab, windows_guest, rig_installation, probe
):
    lay_sots(lab, installation=rig_installation)
    result = twinrun.check(probe, runs=2, guest=windows_guest)
    assert result.verdict == "reproducible-when-pinned", result.as_json()

    captures = [twinrun.open_capture(folder) for folder in result.as_json()["captures"]]
    bare, pinned = (
        [each for each in captures if (each.arm, each.manifest["role"]) == (arm, "main")]
        for arm in ("bare", "pin")
    )
    assert bare[0].outputs != bare[1].outputs
    assert pinned[0].run["started"] != pinned[1].run["started"]
    first, second = (
        [tuple(each.fields["state"]) for each in twinrun.events(run, ["RNG_Seed"])] for run in pinned[:2]
    )
    assert first[0][:3] == (2443250962, 1093594115, 1878467924)
    assert first[1] != second[1]  # The unidentified generator, which is not pinned.
    assert first[2:] == second[2:]
    assert len(set(first[2:])) == 3
