import json
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import groupby
from pathlib import Path

import psutil
import pytest

from support.die import Die, ended, runner_of, until
from twinrun.errors import GuestError, UsageError
from twinrun.guests import holds, registry, reset
from twinrun.guests.session import LeaseLostError, Session
from twinrun.guests.waiting import WAITING, BusyError
from twinrun.progress import quiet
from twinrun.runner import leases, lock
from twinrun.running.run import run
from twinrun.sweeping.sweep import sweep


@pytest.fixture
def connect():
    """Sessions as other people would have them."""
    sessions = []

    def opened(name, holder="ann@elsewhere", **options):
        sessions.append(Session(registry.find(name), **options))
        sessions[-1].holder = holder
        return sessions[-1]

    yield opened
    for session in sessions:
        session.close()


def test_two_controllers_share_guests_on_real_sshds_with_no_overlap(
    lab, start_sshd, add_ssh_guest, tmp_path_factory, monkeypatch
):
    journals = {name: lab.folder / f"{name}.journal" for name in ("a", "b")}
    for name, journal in journals.items():
        add_ssh_guest(name, start_sshd(login=f'export JOURNAL="{journal}"'), tags=["lab"])
    die = Die(lab)
    die.probe.write_text(die.probe.read_text().replace("JOURNAL", "UNUSED"))
    controllers, guests_file = [], registry.path()
    for master in (1, 2):
        monkeypatch.setenv("TWINRUN_HOME", str(tmp_path_factory.mktemp("controller")))
        shutil.copy(guests_file, registry.path())
        options = ["--master-seed", master, "--guest", "lab", "--captures", master, "--repeats", 0, "--json"]
        controllers.append(lab.start("sweep", die.probe, "--seeds", 24, *options))
    results = [json.loads(each.communicate()[0]) for each in controllers]
    assert [each["samples"] for each in results] == [24, 24]
    owners = {
        json.loads(Path(folder, "manifest.json").read_text())["run"]["pid"]: number
        for number, each in enumerate(results)
        for folder in each["captures"]
    }
    turns = 0
    for die.journal in journals.values():
        entries = die.entries()
        assert entries[1::2] == [("end", *rest) for _, *rest in entries[::2]]
        turns += len(list(groupby(owners[pid] for _, pid, _ in entries)))
    assert turns > 4, "they did not take turns"


def test_a_held_guest_shows_its_holder_and_runs_wait_until_it_is_released(lab, guest):
    die = Die(lab)
    lab.cli("guest", "hold", guest, "--reason", "trying \x1b[31ma save", "--for", "10m")
    shown = lab.cli("guest", "list").stdout
    assert "trying \\x1b[31ma save" in shown
    waiting = lab.start("check", die.probe, "--guest", guest, "--runs", 2)
    try:
        line = next(line for line in waiting.stderr if "waiting" in line)
        assert f"waiting for the guest {guest}, held by " in line
        assert die.values() == []
        assert lab.json("guest", "release", guest)["released"]["kind"] == "person"
        until(die.values)
    finally:
        waiting.kill()
        waiting.communicate()


def test_a_run_is_listed_while_it_lasts(lab, connect):
    die = Die(lab)
    die.stop_at(1)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run, die.probe)
        die.stopped()
        seen = holds.lease_of(connect("local"))
        die.go_on()
        running.result()
    assert (seen["lease"]["kind"], seen["lease"]["purpose"]) == ("run", "a log run of probe.yaml")
    assert holds.lease_of(connect("local")) is None


def test_a_sweep_goes_round_a_held_guest(lab, ssh_guest, connect):
    holds.hold(connect(ssh_guest), "manual work", 600, quiet)
    die, said = Die(lab), []
    die.stop_at(1)  # Otherwise this machine could take every run before the held guest has even answered.

    def progress(text):
        said.append(text)
        if text.startswith(WAITING):
            die.go_on()

    result = sweep(die.probe, 3, repeats=0, guest=[ssh_guest, "local"], progress=progress)
    assert (result.as_json()["guests"], result.course.set_aside) == ({"local": 3}, {})
    assert any("held by ann@elsewhere for manual work" in text for text in said)


def test_anothers_hold_is_released_only_by_force(connect):
    holds.hold(connect("local"), "manual work", 600, quiet)
    bob = connect("local", "bob@here")
    with pytest.raises(UsageError, match="held by ann@elsewhere"):
        holds.release(bob)
    assert holds.release(bob, force=True)
    assert holds.lease_of(bob) is None


def test_a_dead_holders_lease_expires_by_the_guests_clock_and_it_can_no_longer_act(
    lab, ssh_guest, connect, monkeypatch
):
    die, ann, bob = Die(lab), connect(ssh_guest), connect(ssh_guest, "bob@here", patient=False)
    bob.connect()
    lease = holds.hold(ann, "manual work", 600, quiet)["lease"]
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time: now() + 86400)
        with pytest.raises(BusyError):
            holds.hold(bob, "mine", 600, quiet)
    holds.keep(ann, lease, 0.3)
    ann.close()
    assert holds.hold(bob, "mine", 600, quiet)["lease"]["holder"] == "bob@here"
    with pytest.raises(LeaseLostError):
        holds.keep(ann, lease, 600)
    monkeypatch.setenv("TWINRUN_LEASE", f"{ssh_guest}:{lease['token']}")
    with pytest.raises(LeaseLostError):
        run(die.probe, guest=ssh_guest)
    assert die.values() == []


def test_a_run_under_a_hold_is_ended_when_the_hold_is_taken_away(lab, connect, monkeypatch):
    die, bob = Die(lab), connect("local", "bob@here")
    monkeypatch.setenv("TWINRUN_LEASE", lab.json("guest", "hold", "local")["TWINRUN_LEASE"])
    die.stop_at(1)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run, die.probe)
        program = die.stopped()
        holds.release(bob, force=True)
        with pytest.raises(LeaseLostError):
            running.result()
    assert (ended(program), len(die.values())) == (True, 1)


def test_a_frozen_runner_is_ended_by_one_that_waits(lab, ssh_guest, monkeypatch):
    die = Die(lab)
    die.stop_at(1)
    controller = lab.start("run", die.probe, "--guest", ssh_guest)
    program = die.stopped()
    runner, home = runner_of(program)[0], Path(registry.find(ssh_guest).folder, "runner-home")
    # The runner has this lock for a moment in every second, and must not be frozen with it.
    with until(lambda: lock.try_lock(home / "lease.lock")):
        runner.suspend()
        until(lambda: runner.status() == psutil.STATUS_STOPPED)
    controller.kill()
    controller.communicate()
    monkeypatch.setattr(leases, "FROZEN", 0.2)
    waiter = leases.Leases(home)
    with waiter.running({"holder": "bob", "purpose": "a run", "token": None}, lambda: False):
        until(lambda: ended(program))


REVERT = """
import pathlib, shutil, sys, time
home, flag = map(pathlib.Path, sys.argv[1:])
while flag.with_name("wait").exists():
    time.sleep(0.01)
for name in ("lease.json", "dirt"):
    (home / name).unlink(missing_ok=True)
for blob in (home / "blobs").iterdir():
    blob.unlink()
with flag.open("a") as file:
    file.write("x")
"""


@pytest.fixture
def resettable(lab, add_ssh_guest):
    """A guest whose reset command takes its runner's home back to when it was empty."""
    guest = registry.find(add_ssh_guest("plain"))
    home = Path(guest.folder, "runner-home")
    command = (sys.executable, "-c", REVERT, str(home), str(lab.folder / "resets"))
    registry.add(guest.model_copy(update={"name": "vm", "reset": command}))
    return home


def test_a_reset_keeps_the_hold_and_one_that_waits_does_not_slip_in(lab, resettable, connect):
    ann, said = connect("vm"), []
    token = holds.hold(ann, "manual work", 600, quiet)["lease"]["token"]
    (resettable / "dirt").touch()
    pause = lab.write("wait", "")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(holds.hold, connect("vm", "bob@here"), "mine", 600, said.append)
        resetting = pool.submit(reset.reset, ann, quiet)
        watcher = connect("vm", "cy@there")
        until(lambda: holds.lease_of(watcher)["lease"]["resetting"])
        heard = len(said)
        until(lambda: len(said) > heard + 1)
        pause.unlink()
        resetting.result()
        seen = holds.lease_of(watcher)
        slipped = waiting.done()
        holds.release(ann)
        assert waiting.result()["lease"]["holder"] == "bob@here"
    assert (seen["lease"]["token"], slipped, (resettable / "dirt").exists()) == (token, False, False)
    assert 500 < seen["left"] < 600


def test_a_newcomer_that_took_a_reverted_guest_gives_it_back_and_old_holders_stay_out(tmp_path):
    guest = leases.Leases(tmp_path)

    def hold(token):
        lease = {"holder": token, "purpose": "", "token": token, "kind": "person", "resetting": False}
        guest.hold(lease, 600, lambda: True)
        return guest.current()["lease"]

    old = hold("old")
    guest.release("old")
    resetter = hold("resetter")
    (tmp_path / "lease.json").unlink()
    with guest.running({"holder": "new", "purpose": "a run", "token": None}, lambda: True):
        assert guest.confirm(None)
        guest.keep(resetter, 600)
        assert not guest.confirm(None)
    with pytest.raises(leases.LostError):
        guest.keep(old, 600)


def test_a_run_that_waits_outlasts_its_holders_reboot(lab, start_sshd, add_ssh_guest, connect):
    server, said = start_sshd(), []
    ann = connect(add_ssh_guest("vm", server))
    holds.hold(ann, "manual work", 600, quiet)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(run, Die(lab).probe, guest="vm", progress=said.append)
        until(lambda: said)
        server.stop()
        ann.close()
        assert not wait([waiting], 1.5).done
        server.start()
        assert holds.release(ann)
        assert waiting.result().faults == []


def test_a_sweep_can_reset_the_guest_before_each_run(lab, resettable, connect, monkeypatch):
    monkeypatch.setattr(reset, "NOTICE", 0)
    result = sweep(Die(lab).probe, 2, repeats=0, guest="vm", reset=True)
    assert (result.complete, (lab.folder / "resets").read_text()) == (True, "xx")
    assert holds.lease_of(connect("vm")) is None


def test_a_reset_command_that_fails_is_quoted_and_frees_the_guest(add_ssh_guest, connect):
    session = connect(add_ssh_guest("vm", reset=["sh", "-c", "echo no such snapshot; exit 4"]))
    with pytest.raises(GuestError, match=r"exited with 4\. no such snapshot"):
        reset.reset(session, quiet)
    assert holds.lease_of(session) is None
