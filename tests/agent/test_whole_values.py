"""No number is cut silently, and a pin gives only what the program could have had."""

import pytest

import twinrun
from twinrun.captures.capture import open_capture
from twinrun.errors import UsageError
from twinrun.exports.reference import open_reference
from twinrun.running.setup_digest import setup_of

WIDE = """
__attribute__((noinline)) void seed(unsigned long s) { printf("%lx\\n", s); }
int main(void) { void (*volatile call)(unsigned long) = seed; call((unsigned long)getpid() << 32 | 5); }
"""
SEED = "hooks: {seed: {at: seed, fields: {seed: FIELD}, pin: seed}}"


def printed(capture):
    return capture.output("stdout").read_text().split()


def test_the_upper_half_of_a_field_with_no_type_is_shown_compared_and_replayed(lab):
    probe = lab.probe(SEED.replace("FIELD", "arg0"), WIDE)
    first, second = (twinrun.run(probe).capture for _ in range(2))
    (event,) = twinrun.events(first)
    assert (event.fields["seed"], event.fields["seed (upper half)"]) == (5, first.run.pid)
    found = lab.json("diff", first.folder, second.folder, status=1)
    assert "events/seed[0]/seed (upper half)" in [each["path"] for each in found["differences"]]
    assert printed(twinrun.run(probe, pin_from=first.folder).capture) == printed(first)
    assert printed(twinrun.run(probe, seeds=["7"]).capture) == ["7"]
    with pytest.raises(UsageError, match="more than 32 bits"):
        open_reference(first.folder).seeds()


def test_a_wide_value_in_a_field_with_no_type_does_not_pass_for_its_lower_half(lab):
    keys = """
    hooks: {seed: {at: seed, fields: {seed: arg0}}}
    predictions:
      cut: {value: seed.seed, equals: 5}
      chosen by a cut: {value: {hook: seed, field: seq, where: {seed: 5}}, equals: 0}
      whole: {value: seed.seed, equals: 0x700000005}
    """
    result = twinrun.run(lab.probe(keys, WIDE.replace("getpid()", "7")))
    assert [each.status for each in result.predictions] == ["falsified", "falsified", "held"]
    reference = open_reference(result.capture.folder)
    reference.assert_events("seed", [{"seed": 0x700000005}])
    with pytest.raises(AssertionError, match="the capture has 30064771077, and yours 5"):
        reference.assert_events("seed", [{"seed": 5}])


def test_a_sweep_takes_its_samples_again_once_a_field_has_been_given_a_type(lab):
    keys = """
    hooks: {seed: {at: seed, fields: {n: FIELD}}, pid: {at: getpid, fields: {n: ret as u32}, pin: n}}
    sweep: {outcome: {n: seed.n}}
    """
    (wide,) = twinrun.sweep(lab.probe(keys.replace("FIELD", "arg0"), WIDE), [1], repeats=0).outcomes
    (typed,) = twinrun.sweep(lab.probe(keys.replace("FIELD", "arg0 as u32"), WIDE), [1], repeats=0).outcomes
    assert wide.value["n"] >> 32
    assert typed.value["n"] == 5


def test_garbage_beside_an_int_is_no_part_of_its_key_nor_of_a_field_with_a_type(lab):
    program = """
    __attribute__((noinline)) void seed(int id, int s) { printf("%d %d\\n", id, s); }
    int main(void) {
        void (*volatile call)(long, long) = (void *)seed;
        call((long)getpid() << 32 | 3, (long)getpid() << 32 | 9);
    }
    """
    hooks = "hooks: {seed: {at: seed, fields: {id: arg0, seed: arg1 as u32}, pin: {field: seed, by: id}}}"
    probe = lab.probe(hooks, program)
    logged = twinrun.run(probe).capture
    assert twinrun.export_document(logged)["seed_list"] == "3=0x00000009"
    assert twinrun.run(probe, pin_from=logged.folder).faults == []
    assert printed(twinrun.run(probe, seeds=["3=4"]).capture) == ["3", "4"]


def test_keeping_the_upper_half_does_not_change_a_probes_history(lab):
    plain, typed = (
        twinrun.run(lab.probe(SEED.replace("FIELD", each), WIDE)).capture.manifest
        for each in ("arg0", "arg0 as u32")
    )
    assert plain["instrument"] != typed["instrument"]
    assert len({setup_of({"steps": []}, "log", each["instrument"]) for each in (plain, typed)}) == 1


def test_only_compares_all_of_a_constant_in_the_type_of_its_field(lab):
    program = """
    __attribute__((noinline)) void f(long n, float *x) { __asm__ volatile("" :: "r"(n), "r"(x)); }
    int main(void) {
        void (*volatile call)(long, float *) = f;
        float one = 1, tiny = 1e-45f;
        call(5, &one), call(0x100000005, &one), call(-2, &tiny);
        puts("ok");
    }
    """
    hooks = """
    hooks:
      wide: {at: f, only: {arg0: 0x100000005}, fields: {n: arg0 as i64}}
      negative: {at: f, only: {arg0: -2}}
      one: {at: f, only: {f32(arg1): 1}}
    """
    capture = twinrun.run(lab.probe(hooks, program)).capture
    assert dict(capture.calls) == {"wide": 1, "negative": 1, "one": 2}
    assert next(iter(twinrun.events(capture, ["wide"]))).fields["n"] == 0x100000005


@pytest.mark.parametrize(
    "hook",
    [
        "{at: f, only: {arg0 as u32: 0x100000005}}",
        "{at: f, only: {u8(arg0): 256}}",
        "{at: f, only: {arg0: 0x10000*0x10000}}",
        "{at: f, fields: {b: {bytes: arg0, size: 2}}, pin: {field: b, value: aabbcc}}",
        "{at: f, fields: {n: arg0 as u8}, pin: {field: n, range: [0, 256]}}",
    ],
)
def test_a_number_that_does_not_fit_is_refused(lab, hook):
    with pytest.raises(UsageError, match=r"does not fit|has only 2"):
        twinrun.run(lab.probe(f"command: [x]\nhooks: {{f: {hook}}}"))


DRAWS = """
__attribute__((noinline)) int roll(void) { __asm__ volatile(""); return 0; }
int main(void) {
    int (*volatile call)(void) = roll;
    for (int i = 0; i < 200; i++) printf("%d %d %.17g %ld\\n", rand(), call(), drand48(), mrand48());
}
"""


def test_derived_values_stay_in_the_stated_range_or_the_c_librarys_and_fill_it(lab):
    hooks = """
    hooks:
      rand: {at: rand, fields: {r: ret}, pin: r}
      roll: {at: roll, fields: {r: ret as i32}, pin: {field: r, range: [-2, 3]}}
      drand48: {at: drand48, fields: {r: ret as f64}, pin: r}
      mrand48: {at: mrand48, fields: {r: ret}, pin: r}
    """
    words = printed(open_capture(twinrun.sweep(lab.probe(hooks, DRAWS), [1]).captures[0]))
    rand, roll, fraction, signed = (sorted(map(float, words[at::4])) for at in range(4))
    assert 0 <= rand[0] < 2**28 < 2**30 < rand[-1] < 2**31
    assert set(roll) == {-2, -1, 0, 1, 2, 3}
    assert 0 <= fraction[0] < 0.1 < 0.9 < fraction[-1] < 1
    assert -(2**31) <= signed[0] < 0 < signed[-1] < 2**31


def test_a_sweep_refuses_to_invent_the_bits_of_a_float(lab):
    probe = lab.probe("hooks: {roll: {at: roll, fields: {r: ret as f32}, pin: r}}", DRAWS)
    with pytest.raises(UsageError, match="give the pin `range"):
        twinrun.sweep(probe, [1])


def test_a_replay_refuses_a_value_of_another_size(lab):
    logged = twinrun.run(lab.probe(SEED.replace("FIELD", "arg0 as u32"), WIDE)).capture
    with pytest.raises(UsageError, match="a number of 32 bits, and the probe as a number of 64 bits"):
        twinrun.run(lab.probe(SEED.replace("FIELD", "arg0 as u64"), WIDE), pin_from=logged.folder)


def test_a_replayed_buffer_is_never_stretched_to_another_size(lab):
    program = 'int main(void) { char b[8]; getentropy(b, atoi(getenv("SIZE"))); puts("ok"); }'
    hooks = """
    vars: {size: 4}
    env: {SIZE: "${size}"}
    hooks: {random: {at: getentropy, fields: {b: {bytes: arg0, size: arg1, when: exit}}, pin: b}}
    """
    probe = lab.probe(hooks, program)
    logged = twinrun.run(probe).capture
    replayed = twinrun.run(probe, pin_from=logged.folder, variables={"size": "8"})
    assert "went unpinned" in replayed.faults[0]


CALL = """
unsigned state = 999;
__attribute__((noinline)) void seed(unsigned k) { state = k; }
__attribute__((noinline)) void init(unsigned a) { __asm__ volatile("" :: "r"(a) : "memory"); }
int main(void) { void (*volatile call)(unsigned) = init; call(4); printf("%u\\n", state); }
"""


def test_a_call_is_replayed_only_from_a_run_that_made_it(lab):
    probe = lab.probe("hooks: {init: {at: init, call: {function: seed, args: [1234]}}}", CALL)
    logged, pinned = twinrun.run(probe).capture, twinrun.run(probe, seeds=["77"]).capture
    assert printed(twinrun.run(probe, pin_from=pinned.folder).capture) == ["77"]
    with pytest.raises(UsageError, match="did not make this call"):
        twinrun.run(probe, pin_from=logged.folder)


def test_a_call_with_no_number_takes_no_seed_that_it_would_not_pass_on(lab):
    probe = lab.probe("hooks: {init: {at: init, call: {function: seed, args: [arg0]}}}", CALL)
    with pytest.raises(UsageError, match="no number to replace"):
        twinrun.run(probe, seeds=["77"])
    with pytest.raises(UsageError, match="nothing for a sweep to vary"):
        twinrun.sweep(probe, [1])


def test_a_call_with_no_number_records_that_it_was_made_and_no_argument_that_it_did_not_pass(lab):
    probe = lab.probe(
        "hooks: {init: {at: init, fields: {a: arg0}, call: {function: seed, args: [arg0]}}}", CALL
    )
    capture = twinrun.run(probe, arm="pin").capture
    (event,) = twinrun.events(capture)
    assert (printed(capture), event.fields["a"]) == (["4"], 4)
    assert event.fields["call"] is event.fields["used"] is True
    assert printed(twinrun.run(probe, pin_from=capture.folder).capture) == ["4"]
    with pytest.raises(UsageError, match="0 hooks"):
        open_reference(capture.folder).seeds()


def test_a_call_is_not_made_with_an_argument_that_cannot_be_read(lab):
    probe = lab.probe("hooks: {init: {at: init, call: {function: seed, args: [u32(arg0)]}}}", CALL)
    result = twinrun.run(probe, arm="pin")
    assert printed(result.capture) == ["999"]
    assert "could not read an argument" in result.faults[0]


def test_a_call_that_was_not_made_gives_no_seed(lab):
    keys = """
    hooks: {init: {at: init, fields: {a: arg0}, call: {function: seed, args: [77]}}}
    exported_seeds: {hook: init, key: a, field: call}
    """
    probe = lab.probe(keys, CALL)
    logged, pinned = (twinrun.run(probe, arm=arm).capture for arm in ("log", "pin"))
    assert twinrun.export_document(pinned)["seed_list"] == "4=0x0000004d"
    assert open_reference(pinned.folder).seeds() == [77]
    with pytest.raises(UsageError, match="passed no number"):
        twinrun.export_document(logged)
    with pytest.raises(UsageError, match="0 hooks"):
        open_reference(logged.folder).seeds()


def test_a_swept_process_id_is_positive_and_no_real_one(lab):
    keys = "hooks: {pid: {at: getpid, fields: {id: ret}, pin: id}}\nsweep: {outcome: {id: {text: stdout}}}"
    result = twinrun.sweep(lab.probe(keys, 'int main(void) { printf("%d", getpid()); }'), 4, repeats=0)
    ids = [int(outcome.value["id"]) for outcome in result.outcomes]
    assert len(ids) == 4
    assert all(5_000_000 <= each < 10_000_000 for each in ids)


def test_an_integer_in_json_is_outside_a_declared_float_with_its_bits(lab):
    program = 'int main(void) { srand(1); puts("{\\"score\\": 1065353216}"); }'
    keys = """
    hooks: {srand: {at: srand, fields: {seed: arg0}, pin: seed}}
    sweep: {outcome: {score: /score}, declared: [1.0]}
    """
    assert [each.status for each in twinrun.sweep(lab.probe(keys, program), [1]).predictions] == ["falsified"]


def test_garbage_beside_an_int_on_the_stack_is_no_difference_and_is_named(lab):
    program = """
    __attribute__((noinline)) void f(int a, int b, int c, int d, int e, int g, int h, int i, int last) {
        printf("%d\\n", last);
    }
    int main(void) {
        void (*volatile call)(long, long, long, long, long, long, long, long, long) = (void *)f;
        call(0, 0, 0, 0, 0, 0, 0, 0, (long)getpid() << 32 | 9);
    }
    """
    probe = lab.probe("hooks: {f: {at: f, fields: {last: arg8}}}", program)
    first, second = (twinrun.run(probe).capture for _ in range(2))
    assert [each.fields for each in twinrun.events(first)] == [{"last": 9}]
    assert "f.last above 32 bits" in lab.cli("diff", first.folder, second.folder).stdout


def test_a_sweep_starts_a_clock_at_another_time_and_keeps_it_a_clock(lab):
    program = """
    int main(void) {
        struct timespec now;
        for (int i = 0; i < 2; i++) timespec_get(&now, TIME_UTC), printf("%ld %ld\\n", now.tv_sec, now.tv_nsec);
    }
    """
    hooks = """
    hooks:
      clock:
        at: timespec_get
        fields: {now: {bytes: arg0, size: 16, type: i64, when: exit}}
        pin: {field: now, value: [1000, 7], tick: 1}
    """
    starts = set()
    for folder in twinrun.sweep(lab.probe(hooks, program), [1, 2]).captures:
        first, nanoseconds, second, _ = map(int, printed(open_capture(folder)))
        assert (nanoseconds, second - first) == (7, 1)
        assert 1000 <= first <= 1000 + 2**20
        starts.add(first)
    assert len(starts) == 2
