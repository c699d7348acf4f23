import contextlib
import resource
import signal
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import psutil
import pytest

from support.die import Die, ended, runner_of, until
from twinrun.guests import channel, holds, registry, session
from twinrun.running import fleet
from twinrun.sweeping.sweep import sweep

SEEDS = 5


@pytest.fixture
def die(lab):
    made = Die(lab, "sweep: {outcome: {value: draw.value}}")
    made.stop_at(3)
    yield made
    made.go_on()


@pytest.fixture
def aside(die):
    """Runs a sweep in the background."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda seeds=SEEDS, **options: pool.submit(sweep, die.probe, seeds, repeats=0, **options)
        die.go_on()


def assert_each_once(die, result, seeds=SEEDS):
    """By the program's own journal, every seed ran to its end once, and the sweep counts just those."""
    assert result.complete
    assert [each.count for each in result.outcomes] == [1] * seeds
    assert sorted(each.value["value"] for each in result.outcomes) == sorted(die.values("end"))


def test_ctrl_c_ends_the_program_reports_a_partial_sweep_and_the_same_command_resumes(lab, die, guest):
    controller = lab.start("sweep", die.probe, "--seeds", SEEDS, "--guest", guest)
    program = die.stopped()
    controller.send_signal(signal.SIGINT)
    out, err = controller.communicate()
    assert (controller.returncode, "Traceback" in err) == (130, False)
    assert "partial, with 2 of 5 seeds. It was interrupted" in " ".join(out.split())
    assert ended(program)
    die.go_on()
    assert_each_once(die, sweep(die.probe, SEEDS, repeats=0, guest=guest))


def test_a_killed_controller_loses_nothing_not_even_the_run_that_its_guest_finished_alone(lab, die, guest):
    controller = lab.start("sweep", die.probe, "--seeds", SEEDS, "--guest", guest)
    program = die.stopped()
    controller.kill()
    controller.communicate()
    if guest == "local":
        until(lambda: ended(program))
    die.go_on()
    assert_each_once(die, sweep(die.probe, SEEDS, repeats=0, guest=guest))
    assert len(die.values()) == SEEDS + (guest == "local")


def test_after_a_dropped_connection_the_run_is_fetched_and_not_run_again(
    die, aside, start_sshd, add_ssh_guest
):
    server = start_sshd()
    running = aside(guest=add_ssh_guest("vm", server))
    die.stopped()
    server.drop_connections()
    # Longer than a request waits for a busy guest, which the run that was cut off still has.
    until(server.connections)
    assert not wait([running], 3).done
    die.go_on()
    assert_each_once(die, running.result())
    assert len(die.values()) == SEEDS


def power_off(server, program):
    processes = [*runner_of(program), program]
    for process in processes:
        process.suspend()
    server.stop()
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def test_a_reboot_of_the_only_guest_leaves_a_partial_sweep_that_resumes(
    die, aside, start_sshd, add_ssh_guest
):
    server = start_sshd()
    running = aside(guest=add_ssh_guest("vm", server), outage=0)
    power_off(server, die.stopped())
    partial = running.result()
    assert (partial.verdict, partial.complete, len(partial.captures)) == ("inconclusive", False, 2)
    # A disk that lost power may keep a file's name and not its content.
    for blob in Path(registry.find("vm").folder, "runner-home/blobs").iterdir():
        blob.write_bytes(b"")
    die.go_on()
    server.start()
    assert_each_once(die, sweep(die.probe, SEEDS, repeats=0, guest="vm"))


def test_a_sweep_waits_out_a_reboot_that_is_shorter_than_the_outage_it_bears(
    die, aside, start_sshd, add_ssh_guest, monkeypatch
):
    monkeypatch.setattr(fleet, "REST", 0.1)
    server, said = start_sshd(), []
    running = aside(guest=add_ssh_guest("vm", server), progress=said.append)
    power_off(server, die.stopped())
    until(lambda: any("every guest has failed" in text for text in said))
    server.start()
    assert_each_once(die, running.result())


def test_a_guest_whose_runs_keep_failing_is_set_aside(lab, start_sshd, add_ssh_guest, monkeypatch):
    monkeypatch.setattr(fleet, "REST", 600)
    die = Die(lab, "steps: [{run: [sh, -c, 'test -z \"$LOCKED\"']}]")
    bad, said = add_ssh_guest("locked", start_sshd(login="export LOCKED=1")), []
    good = session.Session(registry.LOCAL)
    holds.hold(good, "until the other has failed", 600, said.append)

    def progress(text):
        if "locked is set aside" in text:
            holds.release(good)

    with good:
        result = sweep(die.probe, 6, guest=[bad, "local"], keep_going=True, repeats=0, progress=progress)
    assert (len(result.tally.unsound), result.as_json()["guests"], result.complete) == (
        3,
        {"local": 3},
        False,
    )
    assert sweep(die.probe, 6, repeats=0).complete


def test_a_guest_that_is_down_is_set_aside_and_rejoins_when_it_is_back(
    die, aside, start_sshd, add_ssh_guest, monkeypatch
):
    monkeypatch.setattr(fleet, "REST", 0.1)
    server, said = start_sshd(), []
    guests = [add_ssh_guest("rebooting", server), "local"]
    server.stop()
    running = aside(guest=guests, progress=said.append)
    die.stopped()
    server.start()
    until(lambda: len(die.values("end")) == SEEDS - 1)
    die.go_on()
    result = running.result()
    assert_each_once(die, result)
    assert set(result.as_json()["guests"]) == set(guests)
    assert list(result.course.set_aside) == ["rebooting"]
    assert "rebooting answers again" in said


def test_a_frozen_guests_sample_goes_to_another(die, aside, start_sshd, add_ssh_guest, monkeypatch):
    server, frozen = start_sshd(), []
    monkeypatch.setattr(channel, "SILENCE", 4)
    # The other guest joins only once the first is in the middle of a run.
    other = start_sshd()
    guests = [add_ssh_guest("freezing", server), add_ssh_guest("other", other)]
    other.stop()
    monkeypatch.setattr(fleet, "REST", 0.1)
    running = aside(guest=guests)
    program = die.stopped()
    server.config.write_text(server.stanza("ConnectTimeout 2"))  # Only a frozen server is given so little.
    try:
        frozen = [psutil.Process(server.process.pid), *server.connections(), *runner_of(program), program]
        for process in frozen:
            process.suspend()
        other.start()
        result = running.result()
    finally:
        for process in frozen:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    assert_each_once(die, result)
    assert result.as_json()["guests"] == {"freezing": 2, "other": 3}
    assert "freezing" in result.course.set_aside


def test_a_full_disk_on_the_controller_loses_not_even_the_run_that_did_not_fit(
    lab, die, ssh_guest, monkeypatch
):
    # Under the limit, Python 3.11 would cache half of a module's bytecode, and every later import of it would fail.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    controller = lab.start("sweep", die.probe, "--seeds", SEEDS, "--guest", ssh_guest)
    die.stopped()
    resource.prlimit(controller.pid, resource.RLIMIT_FSIZE, (100, 100))
    die.go_on()
    out, err = controller.communicate()
    assert (controller.returncode, "Traceback" in err) == (3, False)
    assert "partial, with 2 of 5 seeds. Cannot write" in " ".join(out.split())
    assert_each_once(die, sweep(die.probe, SEEDS, repeats=0, guest=ssh_guest))
    assert len(die.values()) == SEEDS


def test_a_full_disk_on_a_guest_is_its_failure_and_no_result(die, aside, ssh_guest):
    running = aside(guest=ssh_guest)
    resource.prlimit(runner_of(die.stopped())[0].pid, resource.RLIMIT_FSIZE, (10, 10))
    die.go_on()
    result = running.result()
    assert (result.complete, result.tally.unsound, result.tally.crashes) == (True, (), [])
    assert {each.value["value"]: each.count for each in result.outcomes} == dict.fromkeys(die.values(), 1)
    assert len(die.values()) == SEEDS + 1
