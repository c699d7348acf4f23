"""What is printed can be read at a glance: one base for a field, long lists summed up, and help by task."""

import re

import msgspec
import pytest
import typer
from typer.testing import CliRunner

import twinrun
from support.examples import ROOT
from twinrun.captures.values import Gap, Unknown
from twinrun.cli.main import TASKS, app
from twinrun.errors import suggest
from twinrun.formats.base import Difference
from twinrun.hunting.finding import HuntInput
from twinrun.structures.learn_mask import MaskResult
from twinrun.structures.spelling import WalkSpeller
from twinrun.views import mask, verify
from twinrun.views.hunt import VIEW as HUNT_VIEW
from twinrun.views.terminal import as_text
from twinrun.wording import first_few, in_hexadecimal, short

SEEDS_AND_FILES = """
int main(void) {
    srand(7);
    srand(getenv("LARGE") ? 0x12345678 : 9);
    for (int number = 0; number < 30; number++) {
        char name[16];
        sprintf(name, "%02d.out", number);
        FILE *file = fopen(name, "w");
        fputs("abc", file);
        fclose(file);
    }
}
"""


def test_a_field_keeps_one_base_and_many_outputs_are_summed_up(lab):
    text = "outputs: ['*.out']\nhooks: {seed: {at: srand, fields: {seed: arg0}}}\n"
    lab.cli("run", lab.probe(text, SEEDS_AND_FILES), "--captures", "small")
    lab.cli("run", lab.probe(text + "env: {LARGE: yes}", SEEDS_AND_FILES), "--captures", "large")
    (small,), (large,) = (list((lab.folder / store).glob("2*")) for store in ("small", "large"))
    assert re.findall(r"seed=(\w+)", lab.cli("show", small).stdout) == ["7", "9"]
    shown = lab.cli("show", large).stdout
    assert re.findall(r"seed=(\w+)", shown) == ["0x00000007", "0x12345678"]
    assert shown.count(".out (3 bytes)") == 20
    assert "... and 10 more files of 30 bytes" in shown
    compared = lab.cli("diff", small, large, status=1).stdout
    assert re.findall(r"seed=(\w+)", compared) == ["0x00000007", "0x00000009", "0x12345678"]
    lab.write("trace.jsonl", '{"hook": "seed", "seed": 7}\n{"hook": "seed", "seed": 9}\n')
    departed = lab.cli("diff", large, "trace.jsonl", status=1).stdout
    assert re.findall(r"seed=(\w+)", departed) == ["0x00000007", "0x12345678", "0x00000009"]


def test_a_list_has_one_base_and_a_signed_field_is_decimal():
    assert short([1, 0x10000]) == "[0x00000001, 0x00010000]"
    assert short([-1, 0x10000]) == "[-1, 65536]"
    assert not in_hexadecimal([True, 1e9, "text", None, 0xFFFF])


def test_a_walks_field_keeps_one_base_in_all_its_elements_and_calls():
    first = [
        {"id": 1, "route": [2, 3], "cost": Unknown(4)},
        {"id": 0x10000, "route": [], "cost": Unknown(-1)},
    ]
    second = [{"id": 5, "route": Gap("cut short", [0x10000]), "cost": Unknown(0x10000)}]
    speller = WalkSpeller([(("fleets",), first), (("fleets",), second)])
    assert speller.spell(("fleets",), first) == (
        "[{id=0x00000001 route=[0x00000002, 0x00000003] cost=?4}, {id=0x00010000 route=[] cost=?-1}]"
    )
    assert (
        speller.spell(("fleets",), second) == "[{id=0x00000005 route=[0x00010000] (cut short) cost=?65536}]"
    )


def test_a_long_list_says_how_much_it_leaves_out():
    assert first_few("abc", 3) == "a, b, c"
    assert first_few("abcde", 3) == "a, b, c and 2 more"


def test_of_many_captures_verify_names_only_the_damaged_ones():
    problems = {f"whole{number}": [] for number in range(30)} | {"odd": ["a file is missing"]}
    assert as_text(verify.for_terminal(problems)) == "odd: a file is missing\nWhole: 30 of 31 captures.\n"
    damaged = {f"odd{number}": ["a file is missing"] for number in range(25)}
    assert as_text(verify.for_terminal(damaged)).splitlines()[20:] == [
        "... and 5 more, which --json lists.",
        "Whole: 0 of 25 captures.",
    ]


def test_a_scan_lists_rows_up_to_its_limit(lab):
    source = "volatile unsigned long table[30] = {[0 ... 29] = 0x1122334455667788}; int main(void) {}"
    lab.probe("", source)
    shown = lab.cli("scan", "program", "0x1122334455667788", "--limit", 10).stdout.splitlines()
    assert shown[11:] == ["... and 20 more: use --limit or --json."]


def test_a_scan_names_what_only_the_rows_beyond_its_limit_have(lab):
    source = """
    volatile unsigned long table[30] = {[0 ... 28] = 0x1122334455667788, 0x2233445566778899};
    int main(void) {}
    """
    lab.probe("", source)
    shown = lab.cli("scan", "program", "0x1122334455667788", "0x2233445566778899", "--limit", 10).stdout
    assert shown.splitlines()[12:] == ["Only those rows have: 0x2233445566778899."]


def test_a_list_of_known_names_says_how_many_it_leaves_out():
    assert suggest("?", [f"name{number}" for number in range(32)]).endswith("name29 and 2 more.")


def test_a_hunt_lists_its_first_inputs_in_the_terminal_and_all_on_a_page(lab):
    inputs = [HuntInput(f"clock{number}", None, f"clock{number}", {}, "clock", 1) for number in range(23)]
    found = twinrun.hunt(lab.probe("", 'int main(void) { puts("same"); }'), runs=2).json_form()
    sections = HUNT_VIEW.sections(msgspec.structs.replace(found, inputs=inputs), [], "terminal")
    shown = as_text(sections)
    assert re.findall(r"clock(\d+)", shown) == list(map(str, range(20)))
    assert "... and 3 more, which --json lists." in shown
    (table,) = sections[0].blocks_for("page")
    assert len(table.grid("page").rows) == 23


def test_a_mask_lists_its_first_places_and_all_the_same_the_field_that_it_cannot_mask(lab):
    places = [f"place{number}" for number in range(45)]
    result = MaskResult(
        captures=(twinrun.run(lab.probe("", "int main(void) {}")).capture,),
        mask={place: [range(2)] for place in places},
        meanings=dict.fromkeys(places, "padding"),
        unmasked=(Difference("fleet.fuel", "1", "2"),),
        expected_misses=0,
    )
    shown = as_text(mask.for_terminal(result, None, piped=False))
    assert re.findall(r"place\d+", shown) == places[:40]
    assert "... and 5 more, which --json lists." in shown
    assert "fleet.fuel" in shown
    assert all(place in result.text for place in places)


def test_a_verdict_names_only_the_first_of_many_missing_outputs(lab):
    outputs = ", ".join(f"{number}.sav" for number in range(30))
    reason = lab.json("check", lab.probe(f"outputs: [{outputs}]", "int main(void) {}"), status=3)["reason"]
    assert reason.count(".sav") == 5
    assert "the run did not write 25 more outputs either" in reason


@pytest.mark.parametrize("group", [[], ["guest"]])
def test_help_gives_every_command_its_whole_description_in_80_columns(group):
    said = CliRunner().invoke(app, [*group, "--help"], terminal_width=80).stdout
    assert max(map(len, said.splitlines())) <= 80
    commands = typer.main.get_command(app).commands
    for name, command in (commands["guest"].commands if group else commands).items():
        description = command.help.split("\n\n")[0]
        assert "".join(f"{name}{description}".split()) in "".join(said.split())


def test_help_groups_the_commands_by_task():
    said = CliRunner().invoke(app, ["--help"]).stdout
    assert re.search(
        r"Make runs agree:\n  check .*  hunt .*  sweep .*Find where runs part:\n  trace ", said, re.S
    )
    assert "Commands:" not in said


def test_the_readme_puts_each_command_under_the_heading_that_help_gives_it():
    guides = (ROOT / "README.md").read_text("utf-8").split("### Guides")[1].split("### Reference")[0]
    _, *parts = re.split(r"\*\*(.+?)\*\*", guides)
    listed = {
        heading: re.findall(r"`(\w+)`", rows) for heading, rows in zip(parts[::2], parts[1::2], strict=True)
    }
    assert list(listed) == list(TASKS)[1:]
    for heading, commands in listed.items():
        assert set(TASKS[heading]) <= set(commands)
