"""The probes for real games and simulations do what their READMEs say, over SSH."""

import pytest

import twinrun
from support.programs import CONFIGS, needs


def checked(probe, guest):
    """A pinned check's first logged run, and where a run in a later second differs from it."""
    result = twinrun.check(probe, guest=guest)
    assert result.verdict == "reproducible-when-pinned"
    logged = min(each.folder for each in result.captures if "-log-" in each.folder.name)
    found = twinrun.diff(logged, twinrun.run(probe, guest=guest).capture.folder)
    assert not found.equal
    return logged, [each.path for each in found.differences]


@pytest.mark.usefixtures("lab")
def test_empire_repeats_its_war_when_srand_is_pinned(ssh_guest):
    needs("/usr/games/empire", "empire")
    probe = CONFIGS / "empire/war.yaml"
    capture, paths = checked(probe, ssh_guest)
    assert paths[0] == "events/rand.seed[0]/seed"
    assert any(path.startswith("empsave.dat:") for path in paths)

    ledger = twinrun.ledger(capture)
    (seeding,) = twinrun.events(capture, ["rand.seed"])
    assert [account.seed for account in ledger.accounts] == [seeding.fields["seed"]]
    assert ledger.balanced is True

    swept = twinrun.sweep(probe, 4, guest=ssh_guest).as_json()
    assert swept["verdict"] == "reproducible-when-pinned"
    assert [outcome["count"] for outcome in swept["outcomes"]] == [1] * 4


@pytest.mark.usefixtures("lab")
def test_sumo_repeats_its_traffic_when_the_clock_is_pinned(ssh_guest):
    needs("sumo", "sumo")
    probe = CONFIGS / "sumo/traffic.yaml"
    capture, paths = checked(probe, ssh_guest)
    assert paths[0] == "events/clock[0]/seed"

    ledger = twinrun.ledger(capture)
    assert ledger.balanced is True
    clock = {event.fields["seed"] for event in twinrun.events(capture, ["clock"])}
    assert {account.seed for account in ledger.accounts} <= clock  # No hook told it these.

    swept = twinrun.sweep(probe, 3, guest=ssh_guest).as_json()
    assert swept["verdict"] == "reproducible-when-pinned"
    assert {outcome["label"] for outcome in swept["outcomes"]} == {"car.0", "car.1"}
