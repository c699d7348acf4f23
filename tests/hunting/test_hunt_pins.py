"""The pins that a hunt writes, on real processes."""

from itertools import pairwise

import pytest

import twinrun

READS = """
    int main(void) { for (int i = 0; i < 200; i++) printf("%ld\\n", (long) time(NULL)); }
"""
CLOCK = "hooks: {clock: {at: time, fields: {now: ret as i64}, pin: {field: now, %s}}}"


def printed(probe):
    result = twinrun.run(probe, arm="pin")
    assert not result.faults
    return result.capture.output("stdout").read_text()


def test_a_pinned_clock_stands_still_and_then_runs_ever_faster_up_to_a_limit(lab):
    times = list(map(int, printed(lab.probe(CLOCK % "value: 1000, tick: 1, hold: 3", READS)).split()))
    assert times[:9] == [1000, 1000, 1000, 1001, 1002, 1003, 1004, 1006, 1008]
    assert [b - a for a, b in pairwise(times[100:])] == [1 << 20] * 99


def test_a_program_that_waits_a_year_on_a_pinned_clock_ends(lab):
    source = """
        int main(void) {
            struct timespec now;
            do clock_gettime(CLOCK_REALTIME, &now), usleep(100); while (now.tv_sec < 365 * 86400);
            printf("%ld", now.tv_nsec);
        }
    """
    text = """
        hooks:
          clock:
            at: clock_gettime
            only: {arg0: 0}
            fields: {now: {bytes: arg1, size: 16, type: i64, when: exit}}
            pin: {field: now, value: [5, 77], tick: 1, hold: 10}
    """
    assert printed(lab.probe(text, source)) == "77"


def test_a_seed_gives_each_call_other_bytes_and_each_process_the_same(lab):
    source = """
        int getentropy(void *, size_t);
        int main(void) { uint64_t x[8]; for (int i = 0; i < 50; i++) getentropy(x, 64), printf("%lx\\n", x[7]); }
    """
    text = """
        hooks:
          entropy:
            at: getentropy
            fields: {bytes: {bytes: arg0, size: arg1, limit: 8, when: exit}}
            pin: {field: bytes, seed: %d}
    """
    first, again, other = (printed(lab.probe(text % seed, source)).split() for seed in (0, 0, 1))
    assert first == again
    assert len({*first, *other}) == 100


def test_an_optional_pin_need_not_fire(lab):
    text = """
        hooks:
          clock: {at: time, fields: {now: ret as i64}, pin: {field: now, value: 1}}
          pid: {at: getppid, fields: {id: ret}, pin: {field: id, value: 5000000, optional: %s}}
    """
    assert not twinrun.run(lab.probe(text % "true", READS), arm="pin").faults
    assert "never fired" in twinrun.run(lab.probe(text % "false", READS), arm="pin").faults[0]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("tick: 1", "`tick` needs `value`"),
        ("value: 1, hold: 4", "`hold` needs `tick`"),
        ("value: 1, seed: 4", "exactly one of"),
        ("value: [1, 2]", "for call order, write `values`"),
        ("value: 1, tick: 0", "greater than 0"),
    ],
)
def test_keys_of_a_pin_that_make_no_sense_together_are_refused(lab, keys, cause):
    with pytest.raises(twinrun.UsageError, match=cause):
        twinrun.run(lab.probe(CLOCK % keys, READS), arm="pin")


def test_many_hooks_at_one_place_each_pin_their_own_calls(lab):
    source = """
        int main(void) {
            struct timespec now;
            for (int id = 0; id < 6; id++) clock_gettime(id, &now), printf("%ld ", now.tv_sec);
        }
    """
    hook = "  cN: {at: clock_gettime, only: {arg0: N}, fields: {s: {value: i64(arg1), when: exit}},"
    hook += " pin: {field: s, value: 1N}}\n"
    text = "hooks:\n" + "".join(hook.replace("N", str(number)) for number in range(6))
    assert printed(lab.probe(text, source)) == "10 11 12 13 14 15 "
