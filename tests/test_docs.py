"""The manual's examples work, and its links lead somewhere."""

import re
import shlex

import jsonschema
import pytest
import typer
import yaml

import twinrun
from support.programs import CONFIGS, needs
from twinrun.cli.main import app
from twinrun.probe.json_schema import probe_schema

ROOT = CONFIGS.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *CONFIGS.rglob("*.md")]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.fixture
def clone(lab):
    needs("perl", "perl")
    (lab.folder / "configs").symlink_to(CONFIGS)
    return lab


def test_the_readmes_commands_and_its_probe_reach_its_verdict(clone):
    (commands,), (probe,) = blocks(PAGES[0], "sh"), blocks(PAGES[0], "yaml")
    for line in commands.splitlines():
        assert "reproducible-when-pinned" in clone.cli(*shlex.split(line, comments=True)[3:]).stdout
    assert yaml.safe_load(probe).items() <= yaml.safe_load((CONFIGS / "perl-rand.yaml").read_text()).items()


def test_the_api_example_runs_and_the_page_names_every_function(clone):
    page = ROOT / "docs/api.md"
    exec(blocks(page, "python")[0], {})
    assert [
        name for name in twinrun.__all__ if not getattr(twinrun, name) or f"`{name}" not in page.read_text()
    ] == []


@each_page
def test_a_pages_links_keys_verbs_and_options_exist(page):
    text = page.read_text("utf-8")
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        other = page.parent / target if target else page
        assert other.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", other.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
    if page.name not in ("guests.md", "leases.md"):  # Theirs are guest files.
        for block in blocks(page, "yaml"):
            if not block.lstrip().startswith("mask:"):
                assert jsonschema.Draft202012Validator(probe_schema()).is_valid(yaml.safe_load(block)), block
    fenced = "".join(text.split("```")[1::2])
    for line in re.findall(r"`twinrun ([^`]*)`", text) + re.findall(
        r"^(?:\$ |uv run )?twinrun ([^#\n]*)", fenced, re.M
    ):
        command, words = typer.main.get_command(app), line.split()
        while hasattr(command, "commands") and words and words[0][0].islower():
            command = command.commands[words.pop(0)]
        known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"--[a-z-]+", " ".join(words))) <= known | {"--help"}
