"""What is printed can be read at a glance: one base for a field, long lists summed up, and code as code."""

import re

import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from twinrun.cli.main import app
from twinrun.views import markdown
from twinrun.views.document import Report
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


def test_a_long_list_says_how_much_it_leaves_out():
    assert first_few("abc", 3) == "a, b, c"
    assert first_few("abcde", 3) == "a, b, c and 2 more"


def next_step(text):
    """The pieces of a Markdown report's next step, as a renderer reads them."""
    page = markdown.render(Report("t", "", "varies", 1, "r", (), text, (), "", (), ""))
    (paragraph,) = (each for each in MarkdownIt().parse(page) if each.content.startswith("Next:"))
    return [(child.type, child.content) for child in paragraph.children]


def test_markdown_shows_a_command_as_code():
    assert next_step("Run `twinrun hunt *.yaml` on <it>.") == [
        ("text", "Next: Run "),
        ("code_inline", "twinrun hunt *.yaml"),
        ("text", " on <it>."),
    ]


@given(st.text("`\\*_<>[]()! a", min_size=1))
def test_backticks_in_a_sentence_make_nothing_but_code_and_lose_no_text(text):
    pieces = next_step(text)
    assert {kind for kind, _ in pieces} <= {"text", "code_inline"}
    read = "".join(content for _, content in pieces)
    assert re.sub("[` ]", "", read) == "Next:" + re.sub("[` ]", "", text)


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
