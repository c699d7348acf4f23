import os
import pty
import re
import subprocess
import sys

import twinrun
from twinrun.captures.store import Store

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


def test_a_finding_that_cannot_be_stored_does_not_cost_the_verdict(lab, monkeypatch):
    monkeypatch.setattr(Store, "keep_finding", lambda store, *_: (store.root / "no" / "room").write_text(""))
    result = twinrun.check(lab.probe("", LONG_LINES), runs=2)
    assert (result.verdict, result.finding) == ("varies", None)
    assert "Cannot write the check's finding" in result.notes[-1]
