"""The same probes and containers in 32-bit Windows programs."""

import shutil

import pytest

import twinrun
from support import containers
from support.programs import compiled
from support.turns import CONTROL, FIRST_TURN, HOP, SEEDS, Turns, listing
from twinrun.sots.api import batches, check_commands
from twinrun.structures.learn_mask import mask

pytestmark = [pytest.mark.windows, pytest.mark.timeout(900)]


def test_both_turns_cost_twelve_twins_are_equal_under_a_mask_and_a_changed_hop_is_named(
    lab, windows_guest, rig_installation
):
    turns = Turns(lab, rig_installation, windows_guest)
    a, b = (turns.run(CONTROL, seeds=SEEDS) for _ in range(2))
    assert not twinrun.diff(a.folder, b.folder).equal
    learned = mask([a, b], write="mask.yaml").as_json()["mask"]
    assert learned["ApplyTurnCommandBatch[*]/batch[*]/list23[*]"] == ["0x14-0x17"]
    assert twinrun.diff(a.folder, b.folder, mask="mask.yaml").equal

    turns.site(hop=9)
    found = twinrun.diff(a.folder, turns.run(CONTROL, seeds=SEEDS).folder, mask="mask.yaml").as_json()
    assert [each for each in found["differences"] if each["path"].startswith("events/")] == [HOP]

    turns.site(compiler="2008")
    first = turns.run(FIRST_TURN, words="28")
    assert [(each.before, each.computed, each.after) for each in map(check_commands, (first, a))] == [
        (0, 12, 12),
        (12, 12, 24),
    ]
    commands = listing(list(batches(first))[1])
    assert commands[32, "list1"]["+0x38"] == "Stand-in Armoured Explorer"
    assert commands[32, "target"]["tech_name"]["recorded"] == "IND_Waldo"


def test_broken_containers_never_harm_the_program_or_disarm_its_guard_page(lab, windows_guest):
    shutil.copy(compiled(containers.SOURCE, target="windows-x86"), "program.exe")
    result = twinrun.run(
        lab.probe(f"command: [./program.exe]\ninputs: [program.exe]\ntimeout: 180\n{containers.PROBE}"),
        guest=windows_guest,
    )
    assert result.faults == []
    seen = containers.walked(result.capture)
    assert {label: seen[label] for label in containers.EXPECTED} == containers.EXPECTED
    assert seen["holder"]["+0x18"] == "sixteen letters!"
