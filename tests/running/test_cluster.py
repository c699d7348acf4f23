import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from distributed import LocalCluster

import twinrun
from support.die import Die, ended, runner_of, until
from twinrun.captures.store import Store
from twinrun.errors import GuestError
from twinrun.probe.load import load_probe
from twinrun.probe.plan import make_plan
from twinrun.running.guest_choice import GuestChoice
from twinrun.running.order import Order
from twinrun.sweeping.sweep import sweep


def local_cluster(lab, **options):
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    return LocalCluster(threads_per_worker=1, local_directory=lab.folder, **loopback, **options)


def test_a_sweep_on_a_real_cluster_outlives_a_killed_worker(lab, add_ssh_guest):
    die = Die(lab, "sweep: {outcome: {value: draw.value}}")
    guests = [add_ssh_guest(name) for name in "ab"]
    die.stop_at(3)
    with local_cluster(lab, n_workers=2) as cluster, ThreadPoolExecutor() as pool:
        running = pool.submit(sweep, die.probe, 6, guest=guests, cluster=cluster.scheduler_address, repeats=1)
        try:
            die.stopped()
            # Once the other has taken the rest, only the worker with the stopped run is busy.
            until(lambda: len(die.values("end")) == 5)
            (busy,) = until(lambda: len(found := _busy(cluster)) == 1 and found)
            psutil.Process(
                next(each.pid for each in cluster.workers.values() if each.worker_address == busy)
            ).kill()
        finally:
            die.go_on()
        result = running.result()
    assert result.complete
    assert {each.value["value"]: each.count for each in result.outcomes} == dict.fromkeys(die.values(), 1)
    assert len(die.values()) == 6 + 1 + 1  # The killed worker's run was taken again, and one is the repeat.
    assert sweep(die.probe, 6, guest=guests, repeats=0).captures == result.captures


def test_the_user_hears_of_a_file_that_was_displaced_in_a_workers_run(lab, caplog):
    settings = lab.folder / "settings"
    die = Die(lab, f"protect: {settings}\nsteps: [{{run: [touch, {settings}]}}]")
    with local_cluster(lab, n_workers=1) as cluster:
        assert sweep(die.probe, 2, cluster=cluster.scheduler_address, repeats=0).complete
    assert f"On local, {settings} appeared or changed during a run" in caplog.text


def _busy(cluster):
    return [address for address, worker in list(cluster.scheduler.workers.items()) if worker.processing]


def test_a_scheduler_that_does_not_answer_is_named(lab, monkeypatch, closed_port):
    monkeypatch.setattr("twinrun.running.cluster._CONNECT_SECONDS", 0.3)
    with pytest.raises(GuestError, match="No Dask scheduler answers at"):
        sweep(Die(lab).probe, 2, cluster=f"tcp://127.0.0.1:{closed_port}")


def test_a_scheduler_that_goes_away_leaves_a_partial_sweep(lab, monkeypatch):
    monkeypatch.setattr("twinrun.running.cluster._CONNECT_SECONDS", 6)
    die = Die(lab)
    die.stop_at(2)
    with local_cluster(lab, n_workers=1) as cluster, ThreadPoolExecutor() as pool:
        running = pool.submit(sweep, die.probe, 4, cluster=cluster.scheduler_address)
        die.stopped()
        cluster.close()
        result = running.result()
    assert (result.verdict, len(result.captures)) == ("inconclusive", 1)
    assert "The cluster lost a run" in result.judgement.reason


def test_a_hunt_and_its_check_run_on_a_cluster_and_leave_nothing_in_the_store_but_their_evidence(lab):
    probe = lab.probe("", 'int main(void) { unsigned drawn; getentropy(&drawn, 4); printf("%u", drawn); }')
    with local_cluster(lab, n_workers=1, processes=False, protocol="tcp://") as cluster:
        result = twinrun.hunt(probe.name, runs=2, cluster=cluster.scheduler_address)
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) == result.runs
    assert result.verdict == "reproducible-when-pinned"
    assert not list(lab.captures.glob(".*"))


def test_a_worker_that_joins_late_is_checked_before_it_takes_a_run(lab, monkeypatch):
    plan, store = make_plan(load_probe(lab.probe("command: [echo, same]"))), Store(lab.captures)
    with (
        local_cluster(lab, n_workers=1, processes=False, protocol="tcp://") as cluster,
        GuestChoice(cluster=cluster.scheduler_address).scheduler("a test", [plan], store) as scheduler,
    ):
        cluster.scale(0)
        until(lambda: not cluster.scheduler.workers)
        monkeypatch.setattr("twinrun.running.cluster_worker.__version__", "0.0.1")
        cluster.scale(1)
        with pytest.raises(twinrun.UsageError, match=r"The worker .* has twinrun 0\.0\.1"):
            scheduler.take(Order(plan, "bare", store))
    assert not store.captures()


def test_a_killed_controller_leaves_no_runner_and_a_frozen_worker_does_not_block_ctrl_c(lab):
    die = Die(lab)
    with local_cluster(lab, n_workers=1) as cluster:
        (worker,) = (psutil.Process(each.pid) for each in cluster.workers.values())
        command = ("check", die.probe, "--cluster", cluster.scheduler_address)
        try:
            die.stop_at(1)
            killed = lab.start(*command)
            program = die.stopped()
            runner = runner_of(program)
            killed.kill()
            killed.communicate()
            until(lambda: all(map(ended, [program, *runner])))

            die.stop_at(2)
            interrupted = lab.start(*command)
            die.stopped()
            worker.suspend()
            interrupted.send_signal(signal.SIGINT)
            assert "Traceback" not in interrupted.communicate(timeout=90)[1]
            assert interrupted.returncode == 130
        finally:
            worker.resume()
            die.go_on()
