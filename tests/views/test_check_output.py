import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest

import twinrun
from twinrun.runner import durable

LONG_LINES = """
int main(void) {
    unsigned word;
    getentropy(&word, 4);
    printf("[section]\\nkey=%0150d:%08x\\n", 0, word);
}
"""


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "twinrun", *arguments]
    environment = os.environ | {"COLUMNS": "80", "TERM": "xterm"}
    subprocess.run(command, stdout=theirs, stderr=subprocess.DEVNULL, env=environment)
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as screen:
        text = b""
        while b"Report:" not in text:
            text += screen.read(4096)
    return re.sub(r"\x1b\[[\d;]*m", "", text.decode())


def test_a_check_fits_80_columns_and_shows_where_long_lines_part(lab):
    lab.probe(f"predictions: {{{'a long name ' * 8}: {{verdict: reproducible}}}}", LONG_LINES)
    said = on_a_terminal("check", "probe.yaml")
    assert max(map(len, said.splitlines())) <= 80
    assert re.search(r"^line 2 +\.\.\.0+:\w{8} +\.\.\.0+:\w{8}", said, re.M)
    assert "JSON" not in said
    assert "found varies" in " ".join(said.split())


def test_a_failed_runs_outputs_are_not_shown_as_a_result(lab):
    said = lab.cli("check", lab.probe("", 'int main(void) { return puts("x"), 1; }'), status=3).stdout
    assert said.splitlines()[1].split() == ["bare", "1", "(inconclusive)"]


@pytest.mark.parametrize(
    ("operation", "options", "verdict"),
    [
        ("check", {"runs": 2}, "reproducible"),
        ("hunt", {"runs": 2}, "reproducible"),
        ("sweep", {"seeds": 1}, "reproducible-when-pinned"),
    ],
)
def test_a_finding_that_cannot_be_stored_does_not_cost_the_verdict(
    lab, monkeypatch, operation, options, verdict
):
    write_bytes = durable.write_bytes

    def full_for_findings(path, content, **options):
        if path.name.endswith(f".{operation}.json"):
            Path("/dev/full").write_bytes(content)
        write_bytes(path, content, **options)

    hooks = "hooks: {h: {at: srand, fields: {s: arg0}, pin: s}}"
    probe = lab.probe(hooks, 'int main() { srand(1); puts("x"); }')
    monkeypatch.setattr(durable, "write_bytes", full_for_findings)
    result = getattr(twinrun, operation)(probe, **options)
    assert (result.verdict, result.finding) == (verdict, None)
    assert "No space left" in result.notes[-1]
