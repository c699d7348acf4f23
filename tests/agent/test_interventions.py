import lief
import pytest

import twinrun

PROGRAM = """
    int seed(int id, int value) { return value; }
    long clock_(void) { return 5; }
    void fill(char *to, int n) { memset(to, 'x', n); }
    int elsewhere(void) { return seed(9, 900); }
    int main() {
      char text[6] = "";
      int a = seed(32, 100), b = elsewhere(), c = seed(496, 200);
      fill(text, 5);
      printf("%d %d %d %ld %s", a, b, c, clock_(), text);
    }"""
SEED = "hooks: {seed: {at: seed, fields: {id: arg0, value: arg1}, pin: %s}}"


def pinned(lab, hooks, c=PROGRAM, **options):
    result = twinrun.run(lab.probe(hooks, c), arm="pin", **options)
    return result, result.capture.output("stdout").read_text()


@pytest.mark.parametrize(
    ("hooks", "output"),
    [
        (SEED % "{field: value, value: 7}", "7 7 7 5 xxxxx"),
        (SEED % "{field: value, values: [1, 0x10, 3]}", "1 16 3 5 xxxxx"),
        (SEED % "{field: value, by: id, values: '496=0x2,32=1'}", "1 900 2 5 xxxxx"),
        (SEED % "{field: value, by: id, values: {9: 4}}", "100 4 200 5 xxxxx"),
        (
            "hooks: {c: {at: clock_, fields: {t: ret as i64}, pin: {field: t, value: -3}}}",
            "100 900 200 -3 xxxxx",
        ),
        (
            "hooks: {f: {at: fill, fields: {to: {bytes: arg0, size: arg1, when: exit}}, pin: {field: to, value: 6162}}}",
            "100 900 200 5 ababa",
        ),
    ],
)
def test_a_pin_replaces_an_argument_a_result_or_a_buffer(lab, hooks, output):
    result, printed = pinned(lab, hooks)
    assert (result.faults, printed) == ([], output)


def test_a_pin_limited_to_one_caller_leaves_the_others_and_every_call_logs_what_became_of_it(lab):
    logged = twinrun.run(lab.probe(SEED % "value", PROGRAM))
    caller = list(twinrun.events(logged.capture))[1].caller
    result, printed = pinned(lab, SEED % f"{{field: value, caller: {caller}, values: [4]}}")
    assert printed == "100 4 200 5 xxxxx"
    told = [
        (each.fields["observed"], each.fields["used"], each.fields["pinned"])
        for each in twinrun.events(result.capture)
    ]
    assert told == [(100, 100, False), (900, 4, True), (200, 200, False)]


def test_the_log_arm_pins_nothing(lab):
    result = twinrun.run(lab.probe(SEED % "{field: value, value: 7}", PROGRAM))
    assert result.capture.output("stdout").read_text() == "100 900 200 5 xxxxx"
    assert not any(each.fields["pinned"] for each in twinrun.events(result.capture))


@pytest.mark.parametrize(
    ("pin", "fault"),
    [
        ("{field: value, values: [1, 2]}", "ran out of values"),
        ("{field: value, values: [1, 2, 3, 4]}", "left over: it used 3 of 4"),
        ("{field: value, by: id, values: {32: 1, 33: 2}}", "left over: it used 1 of 2, for id 32, 33"),
        ("{field: value, caller: main, value: 1}", "never fired: none of its 3 calls matched"),
    ],
)
def test_values_that_do_not_fit_the_calls_make_a_run_inconclusive(lab, pin, fault):
    result, _ = pinned(lab, SEED % pin)
    assert result.verdict == "inconclusive"
    assert fault in result.faults[0]


def test_an_action_calls_a_function_in_the_pin_arm_only_and_is_recorded_as_an_intervention(lab):
    c = """
        int state;
        void set(int *self, int value) { *self = value; }
        void initialize(void) { state = 1; }
        int main() { initialize(); printf("%d", state); }"""
    hooks = "hooks: {init: {at: initialize, call: {function: set, this: state, args: [0x2a]}}}"
    result, printed = pinned(lab, hooks, c)
    (event,) = twinrun.events(result.capture)
    assert (printed, event.fields["used"], event.fields["pinned"]) == ("42", 42, True)
    assert pinned(lab, hooks, c, seeds=["7"])[1] == "7"
    assert twinrun.run("probe.yaml").capture.output("stdout").read_text() == "1"


def test_a_watchpoint_names_each_writer_between_two_hooks_in_any_thread_and_owns_up_to_one_that_it_missed(
    lab,
):
    c = """
        int watched;
        void start(void) {}
        void end(void) {}
        void writer(int n) { watched = n; }
        #include <pthread.h>
        void inner(void) { writer(3); }
        void *outer(void *_) { writer(9); return 0; }
        int main() {
          pthread_t thread;
          writer(1); start(); writer(2); inner();
          pthread_create(&thread, 0, outer, 0); pthread_join(thread, 0);
          int ends[2]; pipe(ends); write(ends[1], "\\7", 1); read(ends[0], &watched, 1);
          end(); writer(4); printf("%d", watched);
        }"""
    probe = """
        hooks:
          start: start
          end: end
          write: {at: watched, watchpoint: {from: start, until: end}}"""
    result = twinrun.run(lab.probe(probe, c))
    assert result.capture.output("stdout").read_text() == "4"
    *writes, missed = list(twinrun.events(result.capture, ["write"]))
    assert [each.fields["value"] for each in writes] == [2, 3, 9]
    symbols = lief.parse("program").symbols

    def function(address):
        rva = int(address.removeprefix("program+"), 16)
        return next(each.name for each in symbols if each.value <= rva < each.value + each.size)

    stack = [writes[1].fields["instruction"], writes[1].caller, writes[1].fields["caller2"]]
    assert list(map(function, stack)) == ["writer", "inner", "main"]
    assert (missed.fields["value"], missed.fields["instruction"]) == (7, "0x0")


def test_memory_that_changes_without_raising_the_watchpoint_is_said_so(lab):
    c = """
        int watched;
        void end(void) {}
        int main() { int ends[2]; pipe(ends); write(ends[1], "abcd", 4); read(ends[0], &watched, 4); end(); puts("x"); }"""
    with pytest.raises(twinrun.UsageError, match="no hardware watchpoints"):
        twinrun.run(lab.probe("hooks: {end: end, write: {at: watched, watchpoint: {until: end}}}", c))


def test_seeds_reach_a_hooks_second_pin_and_a_logged_run_says_that_it_pinned_nothing(lab):
    hooks = "hooks: {h: {at: f, fields: {id: arg0, n: arg1}, pin: [{field: n, by: id, values: 1=5, caller: f}, n]}}"
    probe = lab.probe(hooks, 'void f(int id, int n) { printf("%d", n); } int main() { f(1, 2); }')
    assert twinrun.run(probe, seeds="h[1]:7").capture.output("stdout").read_text() == "7"
    assert "pins were not applied" in lab.cli("run", probe).stdout
    assert "has no pin" in lab.cli("run", lab.probe("command: [echo]"), "--seeds", 1, status=2).stderr
