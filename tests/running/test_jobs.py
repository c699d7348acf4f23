"""Several runs at once on this machine, and what a command says while they go on."""

import io
import sys

import pytest

import twinrun
from twinrun.captures.store import Store
from twinrun.guests.registry import LOCAL, local_job
from twinrun.guests.session import Session
from twinrun.progress import GuestStatus, Notice
from twinrun.views.console import live_progress


def test_jobs_really_run_side_by_side_each_in_a_folder_of_its_own(lab):
    # No run ends before three have begun.
    count = lab.folder / "count"
    script = (
        f"echo x >> mine; echo >> {count}; until [ $(wc -l < {count}) -ge 3 ]; do sleep 0.02; done; cat mine"
    )
    said = []
    result = twinrun.check(lab.probe(f"command: [sh, -c, '{script}']"), runs=4, jobs=3, progress=said.append)
    assert result.verdict == "reproducible"
    assert {each.request.guest for each in result.captures} == {"local", "local#2", "local#3"}
    assert result.across_guests is None
    assert {"local#2: bare run", "local#2: idle"} <= {text for text in said if isinstance(text, GuestStatus)}
    assert "--jobs 3" in result.finding.read_text()


@pytest.mark.parametrize("command", [twinrun.check, twinrun.hunt])
@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("directory: /opt/game", {}, "they would share the folder /opt/game"),
        ("outputs: [~/saves/auto.sav]", {}, "they would share ~/saves/auto.sav"),
        ("outputs: [../auto.sav]", {}, "outside the folder that each run gets"),
        ("steps: [{press: enter}]", {}, "they would share the desktop"),
        ("control: {command: [echo], directory: /opt/game}", {}, "runs of the control"),
        ("", {"jobs": 0}, "There cannot be 0 jobs"),
    ],
)
def test_jobs_that_would_share_something_are_refused_with_the_cause(lab, command, text, options, cause):
    with pytest.raises(twinrun.UsageError, match=cause):
        command(lab.probe(f"command: [echo, same]\n{text}"), **{"jobs": 2} | options)
    assert not lab.captures.exists()


def test_a_hold_of_this_machine_binds_its_further_jobs():
    twinrun.hold_guest("local", seconds=600)
    with Session(LOCAL) as first, Session(local_job(2)) as second:
        holds = [session.ask({"op": "lease", "do": "look"})["lease"] for session in (first, second)]
    assert holds[0] == holds[1]


def test_a_slow_check_prints_its_plan_before_the_first_run_if_the_store_knows_the_probe(lab, monkeypatch):
    probe = lab.probe("command: [echo, same]")
    twinrun.run(probe)
    monkeypatch.setattr("twinrun.running.estimate.SLOW_SECONDS", 0)
    said = []
    twinrun.check(probe, runs=2, progress=said.append)
    assert isinstance(said[0], Notice)
    assert said[0].startswith("Plan: about 2 runs (2 bare). At ")
    assert len(Store(lab.captures).captures()) == 3


def test_a_check_goes_on_without_a_guest_that_is_down_and_says_so(lab, start_sshd, add_ssh_guest):
    server = start_sshd()
    add_ssh_guest("down", server)
    server.stop()
    result = twinrun.check(lab.probe("command: [echo, same]"), runs=3, guest=["down", "local"])
    assert result.verdict == "reproducible"
    assert any(note.startswith("down was set aside") for note in result.notes)


def test_a_hook_that_no_guest_can_place_is_the_probes_fault(lab):
    with pytest.raises(twinrun.UsageError, match="cannot use nowhere"):
        twinrun.check(lab.probe("hooks: {h: nowhere}", 'int main() { puts("x"); }'), jobs=3)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_terminal_shows_the_latest_line_of_each_guest_and_keeps_the_plan(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with live_progress() as progress:
        progress(GuestStatus.of("vm1", "bare run"))
        progress(GuestStatus.of("vm2", "[bold]pin run"))
        progress(GuestStatus.of("vm1", "idle"))
        progress(Notice("Plan: 9 runs."))
    after_plan = terminal.getvalue().partition("Plan: 9 runs.")[2]
    assert "vm1: idle" in after_plan
    assert "vm2: [bold]pin run" in after_plan
    assert "vm1: bare run" not in after_plan
