"""A report shows twinrun's commands and keys as code, and a user's text exactly as it is."""

import ast
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import twinrun
from twinrun.views import html, markdown
from twinrun.views.document import Report
from twinrun.views.quoted_code import FIRST_WORDS
from twinrun.views.report import report
from twinrun.views.section import Section, TableColumn, Text, TextTable

REPORTED = """captures checking compare departures diffing generators hunting matching predictions runner running
structures sweeping tracing verdicts views"""
"""The packages whose sentences can reach a report."""

each_format = pytest.mark.parametrize("format", ["html", "markdown"])


class Reading(HTMLParser):
    """The text that a reader of a report sees, and the parts of it that are code."""

    def __init__(self, text, format):
        super().__init__()
        self.text, self.code, self._open = "", [], None
        self.feed(text if format == "html" else MarkdownIt().enable(["table", "strikethrough"]).render(text))

    def handle_starttag(self, tag, _):
        self._open = tag

    def handle_endtag(self, _):
        self._open = None

    def handle_data(self, data):
        self.text += data
        if self._open == "code":
            self.code.append(data)


def everywhere(sentence, format):
    """Read a report that has the sentence in each of the seven places that take one."""
    table = TextTable([TableColumn("evidence", "sentence")], [[sentence]])
    section = Section([Text(sentence), Text(sentence, strong=True), table], title="Title")
    document = Report("t", "", "varies", 1, sentence, (sentence,), sentence, (), sentence, (section,), "")
    return Reading({"html": html, "markdown": markdown}[format].render(document), format)


@each_format
def test_commands_options_and_keys_are_code_in_every_sentence(format):
    read = everywhere("Run `twinrun hunt <a>|*.yaml` (with `--runs`) on <it>, or use `engine.from`.", format)
    assert read.code == ["twinrun hunt <a>|*.yaml", "--runs", "engine.from"] * 7
    assert read.text.count("Run twinrun hunt <a>|*.yaml (with --runs) on <it>, or use engine.from.") == 7


@each_format
@pytest.mark.parametrize("name", ["a`b`c.sav", "`mine`", "one`.sav", "`seed`.sav", "a`seed`", "<b>*x*|`"])
def test_a_name_keeps_its_backticks_beside_code(format, name):
    read = everywhere(f"They differ in {name} and {name}. List it under `outputs`.", format)
    assert read.code == ["outputs"] * 7
    assert read.text.count(f"They differ in {name} and {name}. List it under outputs.") == 7


@given(st.text("`\\*_<>[]()!|& a", min_size=1))
def test_no_character_of_a_users_text_is_lost_from_a_sentence(text):
    sentence = " ".join(f"In {text} only.".split())
    read = everywhere(sentence, "markdown")
    assert (read.text.count(sentence), read.code) == (7, [])


@each_format
def test_a_users_command_is_code_to_the_letter(format):
    command = "sh -c 'echo `date` <x> | *  `seed`'"
    section = Section([Text("The engine's command: ", code=command)], title="Title")
    document = Report("t", "", "departs", 1, "r", (), "", (), "", (section,), "")
    read = Reading({"html": html, "markdown": markdown}[format].render(document), format)
    assert read.code == [command]
    assert f"The engine's command: {command}" in read.text


def test_a_files_name_is_the_same_in_the_terminal_and_in_every_report(lab):
    name = "a`b`<i>|*c*.txt"
    source = f"""
    int main(void) {{
        FILE *file = fopen("{name}", "w");
        fprintf(file, "%d", getpid());
        fclose(file);
        puts("same");
    }}
    """
    note = f"in {name}. List what matters under"
    assert f"{note} `outputs`." in lab.cli("check", lab.probe("", source), "--runs", 3).stdout
    for format in ("html", "markdown"):
        read = Reading(report(format=format).text, format)
        assert f"{note} outputs." in read.text
        assert "outputs" in read.code


def first_words_of_code(file):
    """Yield the word after each opening backtick in the file's strings, other than its docstrings."""
    nodes = list(ast.walk(ast.parse(file.read_text("utf-8"))))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
            yield from re.findall(r"(?<![^ (])`([a-z]\w*)", node.value)


def test_every_word_that_starts_code_in_a_reported_sentence_is_known():
    package = Path(twinrun.__file__).parent
    files = [file for name in REPORTED.split() for file in (package / name).rglob("*.py")]
    assert {word for file in files for word in first_words_of_code(file)} - FIRST_WORDS == set()
