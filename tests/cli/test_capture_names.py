"""Messages name a capture without its store, so every command takes that name."""

import json

import twinrun

SOURCE = 'int words[4]; void f(void *p, int seed) {} int main(void) { f(words, 7); puts("steady"); }'
PROBE = """
hooks:
  f:
    at: f
    fields: {seed: arg1 as u32, w: {walk: {start: arg0, compiler: 2012, container: object, size: 16}}}
    pin: seed
engine: {command: [echo, steady]}
"""


def test_every_command_takes_a_captures_name_in_place_of_its_folder(lab):
    probe = lab.probe(PROBE, SOURCE)
    check = twinrun.check(probe, runs=2, captures=lab.captures)
    first, second = [each.folder.name for each in check.captures if each.arm == "log"][:2]
    assert "Equal" in lab.cli("diff", first, second).stdout
    assert first in lab.cli("show", first).stdout
    assert first in lab.cli("verify", first, "--json").stdout
    assert first.startswith(json.loads(lab.cli("export", first, "-o", "-").stdout)["capture"])
    assert first in lab.cli("match", probe, first, "--json").stdout
    assert first in lab.cli("run", probe, "--arm", "pin", "--pin-from", first).stdout
    assert "reproducible" in lab.cli("report", first, "--format", "markdown", "-o", "-").stdout
    (finding,) = lab.captures.glob("*.check.json")
    assert "reproducible" in lab.cli("report", finding.name, "--format", "markdown", "-o", "-").stdout
    assert lab.cli("mask", first, second, "--write", "-").stdout


def test_a_file_in_the_store_never_stands_in_for_a_missing_one(lab):
    lab.captures.mkdir(exist_ok=True)
    original = lab.captures / "turn.sav"
    original.write_text("the original's save")
    assert "turn.sav" in lab.cli("diff", original, "turn.sav", status=2).stderr
