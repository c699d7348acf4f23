"""The manual's rehearsal, against the 32-bit stand-in, over SSH and through its window."""

import pytest

import twinrun
from support.sots import lay_sots

pytestmark = [pytest.mark.windows, pytest.mark.timeout(1800)]


@pytest.fixture(params=["without the control", pytest.param("with the control", marks=pytest.mark.long)])
def rehearsal(request, lab, windows_guest):
    lay_sots(lab, guest=windows_guest)
    if request.param == "without the control":
        # The control doubles the check's runs.
        probe = lab.folder / "pin-runai.yaml"
        probe.write_text(probe.read_text().replace("workload-both.yaml", "workload-varying.yaml"))
    return windows_guest


def states(capture):
    return [tuple(each.fields["state"]) for each in twinrun.events(capture, ["RNG_Seed"])]


def test_bare_runs_differ_and_each_pin_makes_saves_and_generators_equal(rehearsal):
    result = twinrun.check("pin-runai.yaml", runs=2, guest=rehearsal)
    assert result.verdict == "reproducible-when-pinned", result.as_json()

    captures = [twinrun.open_capture(folder) for folder in result.as_json()["captures"]]
    bare, logged, pinned = (
        [each for each in captures if (each.arm, each.manifest["role"]) == (arm, "main")]
        for arm in ("bare", "log", "pin")
    )
    assert bare[0].outputs != bare[1].outputs
    assert pinned[0].run.started != pinned[1].run.started
    source = next(each for each in logged if each.outputs == pinned[0].outputs)
    natural = states(source)
    assert natural[0][:3] == (2443250962, 1093594115, 1878467924)
    assert len(set(natural)) == 5

    def equal(capture):
        return [a == b for a, b in zip(natural, states(capture), strict=True)]

    def replayed(probe, **variables):
        run = twinrun.run(probe, pin_from=source.folder, variables=variables, guest=rehearsal)
        assert run.reproduced
        return run.capture

    # The second generator is the unidentified one.
    assert equal(pinned[0]) == equal(replayed("pin-seed.yaml")) == [True, False, True, True, True]
    caller = list(twinrun.events(source))[1].caller
    assert equal(replayed("pin-seed-all.yaml", unidentified_caller=caller)) == [True] * 5
