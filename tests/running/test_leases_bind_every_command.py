"""No command disturbs a guest that another has."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import LocalCluster

import twinrun
from support.die import Die, until
from twinrun.diagnosing.screenshot import screenshot
from twinrun.guests import registry


def held_by_ann(guest, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("LOGNAME", "ann")
        return twinrun.hold_guest(guest, reason="debugging")


def hold_on(guest):
    return next(each.hold for each in twinrun.list_guests() if each.guest.name == guest)


def test_anothers_hold_outlasts_a_removal_and_a_set_up(lab, ssh_guest, monkeypatch):
    hold = held_by_ann(ssh_guest, monkeypatch)
    said = lab.cli("guest", "remove", ssh_guest, status=2).stderr
    assert "held by ann@" in said
    twinrun.set_up_guest(ssh_guest)
    assert hold_on(ssh_guest).token == hold.token
    monkeypatch.setenv("TWINRUN_LEASE", f"{ssh_guest}:{hold.token}")
    twinrun.remove_guest(ssh_guest)
    assert [each.name for each in registry.guests()] == ["local"]


def test_a_guest_is_not_removed_under_a_run_but_is_under_ones_own_hold(lab, ssh_guest):
    die = Die(lab)
    die.stop_at(1)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(twinrun.run, die.probe, guest=ssh_guest)
        try:
            die.stopped()
            with pytest.raises(twinrun.UsageError, match=r"held by .* for a log run"):
                twinrun.remove_guest(ssh_guest)
        finally:
            die.go_on()
        assert running.result().faults == []
    twinrun.hold_guest(ssh_guest)
    twinrun.remove_guest(ssh_guest)
    assert [each.name for each in registry.guests()] == ["local"]


def test_the_desktop_of_a_guest_that_another_holds_is_not_shown(lab, monkeypatch):
    hold = held_by_ann("local", monkeypatch)
    with pytest.raises(twinrun.UsageError, match="held by ann@"):
        screenshot("desktop.png")
    monkeypatch.setenv("TWINRUN_LEASE", f"local:{hold.token}")
    with pytest.raises(twinrun.UsageError, match="needs a Windows desktop"):
        screenshot("desktop.png")


def test_doctor_starts_no_program_on_a_held_guest(lab, monkeypatch):
    die, said = Die(lab), []
    held_by_ann("local", monkeypatch)
    with ThreadPoolExecutor() as pool:
        examining = pool.submit(twinrun.doctor, die.probe, progress=said.append)
        try:
            until(lambda: any("held by ann@" in each for each in said))
            assert die.values() == []
        finally:
            twinrun.release_guest("local", force=True)
        assert examining.result().healthy


def test_a_cluster_names_the_holder_that_it_waits_for_and_runs_under_the_users_token(lab, monkeypatch):
    die, said = Die(lab), []
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        LocalCluster(n_workers=1, local_directory=lab.folder, **options) as cluster,
        ThreadPoolExecutor() as pool,
    ):
        address = cluster.scheduler_address
        held_by_ann("local", monkeypatch)
        waiting = pool.submit(twinrun.sweep, die.probe, 1, repeats=0, cluster=address, progress=said.append)
        try:
            until(lambda: any("held by ann@" in each for each in said))
            assert die.values() == []
        finally:
            twinrun.release_guest("local", force=True)
        assert waiting.result().complete
        monkeypatch.setenv("TWINRUN_LEASE", f"local:{held_by_ann('local', monkeypatch).token}")
        assert twinrun.sweep(die.probe, 2, repeats=0, cluster=address).complete
