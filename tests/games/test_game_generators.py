"""The ledgers of two real games, and a reimplementation of one function of OpenTTD."""

import shutil

import pytest

import twinrun
from support.doom import doom_probe
from support.programs import CONFIGS, needs


def test_dooms_ledger_balances_and_shows_an_unhooked_function_as_its_remainder(lab):
    probe = doom_probe(lab, including="draws.yaml")
    capture = twinrun.run(probe).capture
    found = twinrun.ledger(capture)
    played = next(account for account in found.accounts if account.name == "play#2")
    inlined = 2 * capture.calls["play.P_SubRandom"]
    assert found.balanced
    assert played.words == played.position == capture.calls["play.P_Random"] + inlined > 10 * 256
    assert (played.seed, played.seeded_by is not None) == (None, True)

    draws = lab.folder / "draws.yaml"
    lines = draws.read_text().splitlines(keepends=True)
    draws.write_text("".join(line for line in lines if "P_SubRandom" not in line))
    found = twinrun.ledger(twinrun.run(probe).capture)
    assert found.findings == (f"play#2 has a remainder of at least {inlined:,}.",)


@pytest.fixture
def openttd(lab):
    needs("/usr/games/openttd", "openttd")
    shutil.copytree(CONFIGS / "openttd", lab.folder, dirs_exist_ok=True)


def words_between(before, after):
    """Counts by plain arithmetic how many draws lead from one state of OpenTTD's generator to another."""
    b, a = divmod(before, 2**32)
    for words in range(1_000_000):
        if b * 2**32 + a == after:
            return words
        mixed = b ^ 0x1234567F
        a, b = (a + (mixed >> 7 | mixed << 25) + 1) % 2**32, ((a >> 3 | a << 29) - 1) % 2**32
    raise AssertionError("the second state does not follow from the first")


@pytest.mark.usefixtures("openttd")
def test_openttds_ledger_counts_every_inlined_draw_exactly():
    capture = twinrun.run("ledger.yaml", seeds=["1"]).capture
    found = twinrun.ledger(capture)
    assert found.faults == ()
    assert all(
        account.remainder_exact and not account.replaced for account in found.accounts if account.words
    )
    world = max(found.accounts, key=lambda account: account.words)
    assert world.words + world.remainder == world.position
    assert world.remainder > world.words > 1000
    for region in found.regions:
        calls = [event.fields for event in twinrun.events(capture, [region.name])]
        assert region.exact
        assert region.words == sum(words_between(call["mark"], call["mark_after"]) for call in calls) > 0


@pytest.mark.usefixtures("openttd")
def test_a_reimplemented_function_of_openttd_matches_and_departs_at_the_right_draw_when_broken(lab):
    samples = [twinrun.run("clear-tile.yaml", seeds=[seed]).capture for seed in ("1", "2")]
    folders = [capture.folder for capture in samples]
    assert all(twinrun.ledger(capture).accounts[0].remainder > 100 for capture in samples)
    result = lab.json("match", "clear-tile.yaml", *folders)
    assert (result["verdict"], [sample["equal"] for sample in result["samples"]]) == ("matches", [True, True])

    # With one rough tile too few, the last draw that a hook sees goes to the first patch of rocks.
    engine = lab.folder / "clear_tile.py"
    engine.write_text(engine.read_text().replace("range(rough_tiles)", "range(rough_tiles - 1)"))
    result = lab.json("match", "clear-tile.yaml", *folders, status=1)
    assert sorted(sample["differences"][0]["path"] for sample in result["samples"]) == sorted(
        f"events/Random.Next[{capture.calls['Random.Next'] - 1}]/site" for capture in samples
    )

    # With one too many, every draw that a hook sees is right, and the first of the inlined ones goes to the wrong site.
    engine.write_text(engine.read_text().replace("rough_tiles - 1", "rough_tiles + 1"))
    (sample,) = lab.json("match", "clear-tile.yaml", folders[0], status=1)["samples"]
    assert (sample["differences"][0]["a"], sample["differences"][0]["b"]) == ("inlined", "rough tile")
