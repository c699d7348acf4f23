from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from distributed import LocalCluster

from support.die import Die, until
from support.sshd import free_port
from twinrun.errors import GuestError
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


def test_a_scheduler_that_does_not_answer_is_named(lab, monkeypatch):
    monkeypatch.setattr("twinrun.running.cluster._CONNECT_SECONDS", 0.3)
    with pytest.raises(GuestError, match="No Dask scheduler answers at"):
        sweep(Die(lab).probe, 2, cluster=f"tcp://127.0.0.1:{free_port()}")


def test_a_scheduler_that_goes_away_leaves_a_partial_sweep(lab, monkeypatch):
    monkeypatch.setattr("twinrun.running.cluster._CONNECT_SECONDS", 2)
    die = Die(lab)
    die.stop_at(2)
    with local_cluster(lab, n_workers=1) as cluster, ThreadPoolExecutor() as pool:
        running = pool.submit(sweep, die.probe, 4, cluster=cluster.scheduler_address)
        die.stopped()
        cluster.close()
        result = running.result()
    assert (result.verdict, len(result.captures)) == ("inconclusive", 1)
    assert "The cluster lost a run" in result.judgement.reason
