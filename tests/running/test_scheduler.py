"""The scheduler's batches and placements, on real guests."""

import pytest

from twinrun.captures.store import Store
from twinrun.errors import GuestError
from twinrun.probe.load import load_probe
from twinrun.probe.plan import make_plan
from twinrun.running.guest_choice import choose_guests
from twinrun.running.order import Order, Placement
from twinrun.running.pins import bind_pins
from twinrun.running.scheduler import Scheduler
from twinrun.verdicts.evidence import apart, run_of


@pytest.fixture
def order(lab):
    plan = make_plan(load_probe(lab.probe("command: [echo, same]")))
    return lambda **placement: Order(
        plan, "bare", Store(lab.folder / "runs"), placement=Placement(**placement)
    )


def test_an_order_waits_for_one_of_its_batch_that_it_must_be_later_than_and_holds_up_no_other(
    order, ssh_guest
):
    first = order()
    twin, unrelated = order(later_than=[first]), order()
    with Scheduler(choose_guests(["local", ssh_guest]), "a test") as scheduler:
        captures = dict(scheduler.take_all([first, twin, unrelated]))
    assert apart([run_of(captures[first]), run_of(captures[twin])])
    assert captures[unrelated].request.id < captures[twin].request.id


def test_orders_keep_off_the_guests_that_they_name_unless_there_is_no_other(order, ssh_guest):
    with Scheduler(choose_guests(["local", ssh_guest]), "a test") as scheduler:
        batch = scheduler.take_all([order(other_guest_than=["local"]) for _ in range(2)])
        assert [capture.request.guest for _, capture in batch] == [ssh_guest, ssh_guest]
        assert scheduler.take(order(other_guest_than=["local", ssh_guest])).request.guest == "local"
        assert scheduler.take(order(spread_from=["local", ssh_guest, "local"])).request.guest == ssh_guest


def test_a_halted_batch_starts_no_more_orders_and_the_next_batch_runs(order):
    with Scheduler(choose_guests("local"), "a test") as scheduler:
        assert len(list(scheduler.take_all([order(), order()], halt_on=lambda _: True))) == 1
        assert len(list(scheduler.take_all([order(), order()]))) == 2


def test_a_guest_that_is_down_ends_the_work_unless_an_outage_is_borne(order, start_sshd, add_ssh_guest):
    server = start_sshd()
    guests = choose_guests([add_ssh_guest("down", server), "local"])
    server.stop()
    with Scheduler(guests, "a test") as scheduler, pytest.raises(GuestError):
        scheduler.take(order())
    with Scheduler(guests, "a test", outage=0) as scheduler:
        assert scheduler.take(order(on="down")).request.guest == "local"
        assert list(scheduler.set_aside()) == ["down"]


def test_a_bug_in_replaying_a_capture_is_not_blamed_on_the_probe(lab, monkeypatch):
    def buggy(*_):
        raise ValueError("shapes do not match")

    hooks = "hooks: {draw: {at: draw, fields: {value: ret}, pin: value}}"
    source = '__attribute__((noinline)) int draw(void) { return 4; } int main() { printf("%d", draw()); }'
    plan = make_plan(load_probe(lab.probe(hooks, source)))
    with Scheduler(choose_guests("local"), "a test") as scheduler:
        logged = scheduler.take(Order(plan, "log", Store(lab.folder / "runs")))
    monkeypatch.setattr("twinrun.captures.replay._queues", buggy)
    with pytest.raises(ValueError, match="shapes do not match"):
        bind_pins(plan, logged=logged)
