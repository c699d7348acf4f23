"""A second game plugs in beside the first, through the same entry points."""

import json
import os
import subprocess
import sys
from importlib import metadata

import pytest

import twinrun
from twinrun.compare.files import compare_files, read_leaves
from twinrun.errors import UsageError

RACING = """
from twinrun.formats.base import Difference, Format
from twinrun.plugins import Addition, Game
from twinrun.views.section import Section, Text
from twinrun.yamlfile import Model


class RacingKeys(Model):
    laps: int | None = None


def laps_of(capture):
    return capture.request.probe.declares.get("laps")


class Racing(Game):
    text_encoding = "utf-8"

    def probe_keys(self):
        return RacingKeys

    def export_formats(self):
        return {"laps": lambda capture, to_file: f"--laps {laps_of(capture)}\\n"}

    def export_keys(self, capture):
        return Addition({"laps": laps_of(capture), "arm": "mine"}, notes=["One lap is missing."], exit_status=1)

    def show_keys(self, capture, hooks, limit):
        return Addition({"laps": laps_of(capture)})

    def show_sections(self, capture, hooks, limit):
        return Addition(sections=[Section([Text(f"A race of {laps_of(capture)} laps")])])


def compare(a, b):
    yield Difference("/lap", str(a[3]), str(b[3]))


GAME = Racing()
FORMAT = Format("race", lambda data: data.startswith(b"LAP"), compare, secrets=("Token",))
"""

DRIVER = r"""
struct { char buffer[16]; size_t length, capacity; } name = {"Zo\xc3\xab", 4, 15};
void drive(void *name) {}
int main(void) { drive(&name); puts("done"); }
"""
HOOK = (
    "hooks: {drive: {at: drive, fields: {name: {walk: {start: arg0, compiler: 2012, container: string}}}}}\n"
)


@pytest.fixture
def install(lab, monkeypatch):
    """Returns a function that installs the second game from its source, here and in the commands that a test runs."""

    def install(source=RACING):
        lab.write("site/racing.py", source)
        lab.write("site/racing-1.dist-info/METADATA", "Name: racing\nVersion: 1\n")
        lab.write(
            "site/racing-1.dist-info/entry_points.txt",
            "[twinrun.games]\nracing = racing:GAME\n[twinrun.formats]\nrace = racing:FORMAT\n",
        )
        monkeypatch.setenv("PYTHONPATH", str(lab.folder / "site"), prepend=os.pathsep)
        monkeypatch.syspath_prepend(lab.folder / "site")

    yield install
    sys.modules.pop("racing", None)


def test_a_second_game_adds_a_probe_key_an_export_and_a_section(lab, install):
    install()
    lab.cli("run", lab.probe(HOOK + "laps: 3", DRIVER))

    assert lab.cli("export", "--format", "laps").stdout == "--laps 3\n"
    exported = lab.cli("export", status=1)
    document = json.loads(exported.stdout)
    assert (document["laps"], document["arm"], document["turns"]) == (3, "log", [])
    assert "One lap is missing." in exported.stderr

    assert "A race of 3 laps" in lab.cli("show").stdout
    shown = lab.json("show", "--layouts", lab.write("longer.yaml", "laps: 5"))
    assert (shown["laps"], shown["batches"]) == (5, [])
    assert shown["events"][0]["name"]["value"] == "Zoë"


def test_a_probe_with_none_of_its_keys_keeps_the_first_games_encoding(lab, install):
    capture = twinrun.run(lab.probe(HOOK, DRIVER)).capture
    install()
    (event,) = twinrun.events(capture)
    assert event.fields["name"]["value"] == "Zoë".encode().decode("cp1252")


def test_a_second_games_secret_is_hidden_in_every_built_in_format(lab, install):
    install()

    def difference(a, b):
        return compare_files(lab.write("a", a), lab.write("b", b))

    assert difference("LAP1", "LAP2").format == "race"
    for form in ('{"Token": "%s"}', "Token=%s", "\0Token%s"):
        found = difference(form % "sesame", form % "secret")
        assert found.differences
        assert "sesame" not in repr(found)
        assert b"sam".hex(" ") not in repr(found)
    with pytest.raises(UsageError, match="Token is a password"):
        read_leaves(lab.write("a", '{"Token": "sesame"}'), "/Token")


def test_a_game_may_not_take_a_probe_key_that_exists(lab, install):
    install(RACING.replace("laps: int", "commands: int"))
    assert "racing adds the probe key `commands`" in lab.cli("schema", status=2).stderr


def test_an_unknown_export_format_is_refused_with_the_games_formats_among_the_choices(lab):
    capture = twinrun.run(lab.probe("command: [echo, x]"), arm="bare").capture
    with pytest.raises(UsageError, match="json, jsonl, csv, parquet, ai-seed"):
        twinrun.export(capture, "out", format="laps")
    assert not (lab.folder / "out").exists()


def test_without_its_own_entry_points_twinrun_does_not_show_a_saves_password_as_bytes(lab, monkeypatch):
    monkeypatch.setattr(metadata, "entry_points", lambda group: [])
    monkeypatch.syspath_prepend(lab.folder)  # What was found is remembered for each search path.
    with pytest.raises(UsageError, match="Install it again"):
        compare_files(lab.write("a", "Pwd one"), lab.write("b", "Pwd two"))


def test_a_run_of_a_probe_with_no_games_keys_loads_no_game(lab):
    probe = lab.probe("command: [echo, x]")
    code = f"import sys, twinrun.cli.main; twinrun.run({str(probe)!r}, arm='bare'); print(*sys.modules)"
    assert "twinrun.sots" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
