"""A check that resumes neither rests on an old program nor loses a disagreement."""

import shutil
from types import SimpleNamespace

import pytest

import twinrun
from twinrun.captures.store import Store
from twinrun.probe.load import load_probe
from twinrun.probe.plan import make_plan
from twinrun.running.journal import Journal
from twinrun.running.order import Order


def interrupted(probe, words, **options):
    def progress(text):
        if text.startswith(words):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        twinrun.check(probe, progress=progress, **options)


def test_a_program_that_changed_while_only_the_control_was_left_is_checked_anew(lab):
    source = """
        __attribute__((noinline)) unsigned draw(void) { unsigned x; getentropy(&x, 4); return x; }
        int main(int argc, char **argv) {
            char line[9] = "";
            fgets(line, sizeof line, fopen(getenv("DATA"), "r"));
            if (argc > 1) puts("steady");
            else printf("%u %d", draw(), line[0] == 'n' ? getpid() : 0);
        }"""
    data = lab.write("data", "old")
    probe = lab.probe(
        f"env: {{DATA: {data}}}\nwatch: [{data}]\nhooks: {{draw: {{at: draw, fields: {{n: ret}}, pin: n}}}}\n"
        f"control: {{command: [{lab.folder}/program, control], env: {{DATA: {data}}}}}",
        source,
    )
    interrupted(probe, "control", runs=2)
    lab.write("data", "new")
    assert twinrun.check(probe, runs=2).verdict == "varies"


def test_the_quick_runs_of_an_interrupted_round_are_not_resumed(lab):
    def take_round(orders, _):
        yield orders[0], quick
        raise KeyboardInterrupt

    probe = lab.probe("command: [echo, same]")
    quick, plan = twinrun.run(probe).capture, make_plan(load_probe(probe))
    orders = [Order(plan, "bare", Store(lab.captures)) for _ in range(2)]
    with pytest.raises(KeyboardInterrupt):
        Journal("check", lab.folder / "journal").take_round(
            SimpleNamespace(take_round=take_round, stop=lambda: None), orders
        )
    assert Journal("check", lab.folder / "journal").resumed == []


def test_a_disagreeing_run_that_the_resumed_check_does_not_ask_for_again_still_refutes(lab, monkeypatch):
    # The seventh run differs. Runs then become dear, so that the resumed check asks for only six.
    count = lab.folder / "count"
    probe = lab.probe(
        f"command: [sh, -c, 'echo >> {count}; [ $(wc -l < {count}) = 7 ] && echo odd; echo end']"
    )
    monkeypatch.setattr("twinrun.checking.plan.CHEAP_SECONDS", 1e6)
    with monkeypatch.context() as patch:
        patch.setattr("twinrun.checking.check.conclude", lambda *_: interrupt())
        with pytest.raises(KeyboardInterrupt):
            twinrun.check(probe)
    shutil.rmtree(Store(lab.captures).folders()[0])  # So one of the six is fresh.
    monkeypatch.setattr("twinrun.checking.plan.CHEAP_SECONDS", 0)
    assert twinrun.check(probe).verdict == "varies"


def interrupt():
    raise KeyboardInterrupt
