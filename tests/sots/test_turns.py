"""The real game's command probes, run on the stand-in."""

import json
import re
from pathlib import Path

import pytest

import twinrun
from support.turns import CONTROL, FIRST_TURN, HOP, SEEDS, Turns, listing
from twinrun import Gap, UsageError
from twinrun.captures.values import Unknown
from twinrun.exports.export import export
from twinrun.sots.api import batches, check_commands
from twinrun.structures.learn_mask import mask

RATES = [(player, "rate") for player in (16, 32, 496, 512)]
ON_RECORD = {
    FIRST_TURN: [
        (496, "list5"),
        (496, "list23"),
        (32, "target"),
        (496, "target"),
        (512, "target"),
        *RATES,
        (32, "list1"),
        (32, "list3"),
    ],
    CONTROL: [(496, "list5"), (496, "list23"), *RATES, *((32, f"list{n}") for n in (3, 10, 14, 14, 8))],
}


@pytest.fixture
def turns(lab):
    return Turns(lab)


@pytest.mark.parametrize("compiler", ["2005", "2008", "2010", "2012"])
def test_both_turns_on_record_cost_twelve_in_every_compilers_containers(turns, compiler):
    turns.site(compiler=compiler)
    found = {}
    for probe, before in [(FIRST_TURN, 0), (CONTROL, 12)]:
        capture = turns.run(probe, words="40")
        load, turn = batches(capture)
        assert (load.load_time, turn.load_time, turn.unused_slots) == (True, False, [4, 5, 6, 7])
        assert [(each.player, each.step) for each in turn.commands] == ON_RECORD[probe]
        counter = check_commands(capture)
        assert (counter.before, counter.after, counter.computed, counter.holds) == (
            before,
            before + 12,
            12,
            True,
        )
        found |= listing(turn)
    assert {"Stand-in Armoured Explorer", "Destroyer"} <= {
        x for x in found[32, "list1"].values() if isinstance(x, str)
    }
    assert found[32, "list8"]["route"] == [3, 7, 12]
    assert found[32, "list3"]["wire"] == list(map(Unknown, [3, 600, 2, 802]))
    assert found[496, "list5"]["rates_memory_order_f32"][1:3] == [0.5, 0.25]
    assert found[496, "list23"]["body"][0]["words"] == Unknown([2000, 1, 2, 3, 4])
    assert found[32, "target"] == {"tech": 144, "tech_name": {"recorded": "IND_Waldo", "matched_by": "tech"}}


def test_pinned_twins_are_equal_under_a_learned_mask_and_a_changed_hop_is_named(lab, turns):
    a, b, c = (turns.run(CONTROL, seeds=SEEDS).folder for _ in range(3))
    assert "no mask, 0 bytes masked" in lab.cli("diff", a, b, status=1).stdout
    assert "list14[*]" in lab.cli("mask", a, b, "--write", "mask.yaml").stdout
    slot = list(twinrun.events(a))[-1].fields["batch"]["value"][7]
    assert (slot.unused, slot["list1"]) == (True, Gap("not followed"))
    assert "Equal in what was compared." in lab.cli("diff", a, c, "--mask", "mask.yaml").stdout
    turns.site(hop=9)
    found = lab.json("diff", a, turns.run(CONTROL, seeds=SEEDS).folder, "--mask", "mask.yaml", status=1)
    assert [each for each in found["differences"] if each["path"].startswith("events/")] == [HOP]
    walks = found["walks"]
    assert (walks["masked_bytes"], walks["left_out"], walks["settings"][0]["words"]) == (
        114,
        {"unused slot": 4},
        12,
    )


def test_what_the_settings_left_out_is_said_to_be_left_out(turns):
    a, b = (turns.run(FIRST_TURN, seeds=SEEDS) for _ in range(2))
    design = listing(list(batches(a))[1])[32, "list1"]
    assert (design["+0x30..."], "Explorer" in str(design)) == (Gap("beyond the window"), False)
    mask([a, b], write="mask.yaml")
    assert (
        twinrun.diff(a.folder, b.folder, mask="mask.yaml").details["walks"]["left_out"]["beyond the window"]
        == 1
    )
    shallow = turns.run(CONTROL, deep="off")
    assert listing(list(batches(shallow))[1])[32, "list8"]["route"] == Gap("not followed")
    assert check_commands(shallow).holds


def test_a_corrected_layout_reads_an_old_capture_and_a_wrong_one_fails_the_check(lab, turns):
    folder = turns.run(CONTROL).folder
    shown = lab.cli("show", folder).stdout
    for text in (
        "words 12, deep on",
        "Load-time batch",
        "Unused slots",
        "word0=?700 route=[3, 7, 12]",
        "ModCount holds",
    ):
        assert text in shown
    layouts = (lab.folder / "layouts.yaml").read_text()
    better = lab.write(
        "better.yaml", "layouts: {FleetMove: {fields: {id: u32, hops: {type: vector, of: u16}}}}"
    )
    assert "hops=[3, 0, 7, 0, 12, 0]" in lab.cli("show", folder, "--layouts", better).stdout
    wrong = lab.write("wrong.yaml", layouts.replace("list3: Build", "list3: u32"))
    counter = lab.json("show", folder, "--layouts", wrong, status=1)["counter"]
    assert (counter["computed"], counter["holds"]) == (15, False)
    unsized = lab.write("unsized.yaml", layouts.replace("      list3: Build\n", ""))
    assert (
        "list3 of player 32 is a vector whose"
        in lab.cli("show", folder, "--layouts", unsized, status=3).stdout
    )
    assert twinrun.verify(folder) == []


def test_a_wrong_offset_of_the_lists_is_inconclusive_and_not_an_empty_turn(turns):
    turns.site(lists={"list": {"repeat": 27, "at": 0x48, "step": 0x40, "container": "list"}})
    counter = check_commands(turns.run(CONTROL))
    assert (counter.holds, counter.doubts[0]) == (None, "list6 of player 16 is unreadable")


def test_names_that_share_no_field_with_a_block_are_matched_in_call_order_and_say_so(turns):
    turns.site(research_fields={"name": {"string": "arg0"}})
    target = listing(list(batches(turns.run(FIRST_TURN)))[1])[496, "target"]
    assert target == {"tech": 90, "tech_name": {"recorded": "DRV_PlsFiss", "matched_by": "call order"}}


def test_the_export_has_seeds_commands_settings_and_hashes_and_says_that_it_is_pinned(lab, turns):
    capture = turns.run(CONTROL, seeds=SEEDS)
    line = lab.cli("export", capture.folder, "--format", "ai-seed")
    assert (line.stdout, "This run was pinned." in line.stderr) == (f"--ai-seed {SEEDS[0]}\n", True)
    lab.cli("export", capture.folder, "-o", "turn.json")
    found = json.loads(Path("turn.json").read_text())
    assert (found["version"], found["pinned"], found["outputs"]) == (1, True, capture.outputs)
    assert [(each["key"], each["pinned"]) for each in found["seeds"]] == [
        (32, True),
        (496, True),
        (512, True),
    ]
    assert (found["seeds"][0]["seed"], found["settings"]["walks"][0]["deep"]) == (0xE70A4703, True)
    (turn,), (_,) = found["turns"], found["load_time"]
    assert turn["commands"][-1]["fields"] == {"word0": {"unknown": 700}, "route": [3, 7, 12], "wire": None}

    manual = (Path(__file__).parents[2] / "docs" / "export.md").read_text("utf-8")
    for key in [*found, *found["settings"], *found["counter"], *turn, *turn["commands"][0]]:
        assert f"`{key}`" in manual
    example = lab.folder / "example.j2"
    example.write_bytes(
        b"\xef\xbb\xbf" + re.search("```jinja\n(.*?)```", manual, re.S)[1].replace("\n", "\r\n").encode()
    )
    export(capture, "turn.txt", template=example)
    lines = Path("turn.txt").read_text().splitlines()
    assert lines[:2] == [f"# pinned seeds {SEEDS[0]}", "496 list5 ?"]
    assert {"32 list3 3 600 2 802", "32 move ? 3,7,12", "16 rate"} <= set(lines)

    for text, cause in [
        ("{{ seed_list }}", "would not say so"),
        ("{{ pinned }}\n{{ turn }}", "t.j2:2: 'turn' is undefined"),
        ("{{ pinned }}\n{% for %}", "t.j2:2"),
        ("{{ arm.__class__.__mro__ }}", "unsafe"),
        ("{{ pinned }}{% if turns[0].commands[-1].fields.word0 %}{% endif %}", "neither true nor false"),
    ]:
        with pytest.raises(UsageError, match=cause):
            export(capture, "turn.txt", template=lab.write("t.j2", text))
