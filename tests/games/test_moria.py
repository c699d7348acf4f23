"""Debian's Moria, which is stripped and set-group-ID. Its README has the match itself."""

import json
import os
import runpy
import shutil

import pytest

import twinrun
from support.programs import CONFIGS, needs
from twinrun.binaries.scan import Scanner

PROGRAM = "/usr/games/moria"


@pytest.fixture
def places(lab):
    """Lays the probes with their address file, and gives the addresses by name."""
    needs(PROGRAM, "moria")
    if os.geteuid() != 0:
        pytest.skip("needs root, to run the game both with its group and without")
    shutil.copytree(CONFIGS / "moria", lab.folder, dirs_exist_ok=True)
    found = runpy.run_path("find_addresses.py")["find_addresses"](PROGRAM)
    lab.write("addresses.json", json.dumps({name: hex(address) for name, address in found.items()}))
    return found


def test_a_match_lists_each_uncompared_hook_once_and_says_how_rare_a_fault_it_could_miss(places):
    result = twinrun.match("character.yaml", seeds=2)
    assert result.verdict == "matches"
    first, second = (sample.not_compared for sample in result.samples)
    assert first != second  # Each has its own count of calls.
    assert "Not in the trace, and so not compared: the hook rng.seed, the hook rng.rnd." in result.notes
    assert any("a fault that shows with 78% of seeds or more" in note for note in result.notes)


def test_neither_twins_nor_the_clocks_seeds_make_a_match_claim_more(places):
    drawn = twinrun.match("character.yaml", seeds=2).captures
    twin = twinrun.run("character.yaml", pin_from=drawn[0]).capture
    logged = twinrun.run("character.yaml").capture
    result = twinrun.match("character.yaml", [*drawn, *drawn, twin, logged])
    (note,) = (note for note in result.notes if "95%" in note)
    assert note.startswith("The 2 different seeds that were drawn at random")
    assert "with 78% of seeds" in note


def test_a_program_that_was_never_started_is_not_said_to_lack_its_group(lab, places):
    probe = lab.probe(
        f"include: game.yaml\nuser: nobody\nhooks: {{time: time}}\ntarget: {{sha256: {'a' * 64}}}"
    )
    (fault,) = twinrun.run(probe).faults
    assert "the binary is not the target's" in fault


def test_a_name_for_a_place_as_scan_prints_it_names_the_callers_in_that_function(lab, places):
    scanner = Scanner(PROGRAM)
    (start,) = {
        hit.function_start for hit in scanner.references_to(places["setRandomSeed"]) if hit.access == "call"
    }
    text = f"""
        include: character.yaml
        target: {{addresses: {{seedsInitialize: moria+{start:#x}}}}}
        generators: {{rng: {{lcg: none, algorithm: minstd_rand0}}}}
    """
    found = twinrun.ledger(twinrun.run(lab.probe(text)).capture)
    assert [account.seeded_by_function for account in found.accounts] == ["seedsInitialize"]
    # The game adds 1 to its seed, so the ledger must say what to do about a state that is not the algorithm's.
    assert found.balanced is False
    assert any("give `lcg` or `step` in place of `algorithm`" in note for note in found.notes)


def test_a_hooked_run_that_fails_for_lack_of_the_games_group_says_so_with_the_games_own_words(lab, places):
    probe = lab.probe("include: game.yaml\nuser: nobody\nhooks: {time: time}")
    assert not twinrun.run(probe, arm="bare").faults
    shown = " ".join(lab.cli("hunt", probe, status=3).stdout.split())
    assert "with hooks the program does not get the group games" in shown
    assert "Can't open score file" in shown
    # Messages give a capture's name alone, and `show` must take that.
    (failed,) = lab.captures.glob("*-log-*")
    assert "the group games" in " ".join(lab.cli("show", failed.name).stdout.split())
