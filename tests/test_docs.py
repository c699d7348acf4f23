"""The manual names only what exists. tests/manual runs its examples."""

import re

import jsonschema
import pytest
import typer
import yaml

import twinrun
from support.examples import PAGES, ROOT, examples
from twinrun.cli.main import app
from twinrun.probe.json_schema import probe_schema

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def probes(page):
    found = examples(page.read_text("utf-8"))
    return [
        yaml.safe_load(each.code) for each in found if each.language == "yaml" and not each.mark("load as")
    ]


def test_the_readme_shows_the_probe_that_it_runs():
    (probe,) = probes(ROOT / "README.md")
    assert probe.items() <= yaml.safe_load((ROOT / "configs/perl-rand.yaml").read_text()).items()


def test_the_api_page_names_every_function():
    text = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in twinrun.__all__ if not getattr(twinrun, name) or f"`{name}" not in text] == []


def keys_of(schema):
    if isinstance(schema, dict | list):
        yield from schema.get("properties", ()) if isinstance(schema, dict) else ()
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from keys_of(part)


def options_of(command):
    for verb in getattr(command, "commands", {}).values():
        yield from (name for each in verb.params for name in each.opts if name.startswith("--"))
        yield from options_of(verb)


def test_every_key_of_a_probe_and_every_option_is_in_the_manual():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    assert {key for key in keys_of(probe_schema()) if not re.search(rf"`{key}\b|\b{key}:", text)} == set()
    assert set(options_of(typer.main.get_command(app))) - set(re.findall(r"--[a-z-]+", text)) == set()


@each_page
def test_a_pages_links_keys_verbs_and_options_exist(page):
    text = page.read_text("utf-8")
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        other = page.parent / target if target else page
        assert other.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", other.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
    for probe in probes(page):
        assert jsonschema.Draft202012Validator(probe_schema()).is_valid(probe), probe
    fenced = "".join(text.split("```")[1::2])
    for line in re.findall(r"`twinrun ([^`]*)`", text) + re.findall(
        r"^(?:\$ |uv run )?twinrun ([^#\n]*)", fenced, re.M
    ):
        command, words = typer.main.get_command(app), line.split()
        while hasattr(command, "commands") and words and words[0][0].islower():
            command = command.commands[words.pop(0)]
        known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"--[a-z-]+", " ".join(words))) <= known | {"--help"}
