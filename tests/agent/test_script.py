"""The user's own Frida script."""

import pytest

import twinrun
from twinrun.errors import UsageError

SOURCE = """
    __attribute__((noinline)) int roll(int sides) { volatile int result = sides; return result + 1; }
    __attribute__((constructor)) void early(void) { printf("%d ", roll(1)); }
    int main() {
        printf("%d", roll(6)), fflush(stdout);
        while (getenv("STAY")) roll(9), usleep(999);
        _exit(0);
    }"""
FIND = 'const roll = Process.mainModule.getSymbolByName("roll");\n'
LISTEN = """
Interceptor.attach(roll, {
  onEnter(args) { this.sides = args[0]; },
  onLeave(result) { twinrun.record("rolled", {sides: this.sides, result: result.toInt32()}, this.returnAddress); },
});"""
PROBE = "script: my.js\nhooks:\n  rolled: {from_script: {sides: u32, result: i32}}\n"
OWN_HOOK = """
  roll:
    at: roll
    fields: {sides: arg0 as u32, result: ret as i32}
    pin: {field: sides, value: 50}"""


def probe_with(lab, script, text=PROBE):
    lab.write("my.js", FIND + script)
    return lab.probe(text, SOURCE)


def test_a_script_listens_at_a_hooked_function_from_before_the_constructors(lab, guest):
    result = twinrun.run(probe_with(lab, LISTEN, PROBE + OWN_HOOK), arm="pin", guest=guest)
    assert result.faults == []
    assert result.capture.output("stdout").read_text() == "51 51"
    hooked, scripted = (list(twinrun.events(result.capture, [name])) for name in ("roll", "rolled"))
    assert [(event.fields["observed"], event.fields["result"]) for event in hooked] == [(1, 51), (6, 51)]
    assert [event.fields for event in scripted] == [{"sides": 50, "result": 51}] * 2
    assert [event.caller for event in scripted] == [event.caller for event in hooked]
    assert all(event.caller.startswith("program+") for event in hooked)


def test_detaching_a_listener_leaves_the_hook(lab):
    script = "const listener = Interceptor.attach(roll, () => {}); Interceptor.flush(); listener.detach();"
    assert twinrun.run(probe_with(lab, script, PROBE + OWN_HOOK)).capture.calls == {"rolled": 0, "roll": 2}


def test_every_type_arrives_and_what_is_printed_is_kept(lab):
    script = """console.log("hello", 1);
        const g = new Uint8Array([1, 2, 3]).subarray(1);
        twinrun.record("all", {a: -2, b: 2n ** 64n - 1n, c: 0.5, d: true, e: roll, f: "é𝄞%", g});"""
    text = "script: my.js\nhooks: {all: {from_script: {a: i8, b: u64, c: f32, d: bool, e: ptr, f: string, g: bytes}}}"
    capture = twinrun.run(probe_with(lab, script, text)).capture
    (event,) = twinrun.events(capture)
    assert event.fields.pop("e").startswith("program+")
    assert event.fields == {"a": -2, "b": 2**64 - 1, "c": 0.5, "d": True, "f": "é𝄞%", "g": b"\2\3"}
    assert "hello 1" in capture.file("events/notes.jsonl").read_text()


def test_wait_hook_counts_a_scripts_events_and_diff_compares_them(lab):
    text = PROBE + "env: {STAY: 1}\nsteps: [{wait_hook: rolled, count: 5}, stop]"
    first, twin = (twinrun.run(probe_with(lab, LISTEN, text)).capture for _ in range(2))
    edited = twinrun.run(probe_with(lab, LISTEN.replace("toInt32()", "toInt32() + 1"), text)).capture
    assert first.calls == {"rolled": 5}
    assert first.request.setup == twin.request.setup != edited.request.setup
    assert "Equal" in lab.cli("diff", first.folder, twin.folder).stdout
    assert "rolled[0]" in lab.cli("diff", first.folder, edited.folder, status=1).stdout


def test_a_script_alone_makes_a_log_arm_never_runs_bare_and_is_named_by_the_verdict(lab):
    script = "Interceptor.attach(roll, {onLeave(result) { result.replace(ptr(0)); }});"
    result = twinrun.check(probe_with(lab, script, "script: my.js"))
    assert result.verdict == "perturbed"
    assert {(capture.arm, capture.output("stdout").read_text()) for capture in result.captures} == {
        ("bare", "2 7"),
        ("log", "0 0"),
    }
    assert any(note.startswith("The script my.js") for note in result.notes)
    logged = next(capture for capture in result.captures if capture.arm == "log")
    assert "The script my.js" in lab.cli("show", logged.folder).stdout


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ("\nlet = = 3;", "my.js:3: "),
        ("Interceptor.attach(roll, () => {\nnull.x; });", "my.js:3: TypeError: cannot read property"),
        (
            'twinrun.record("rolled", {sides: -1, result: 0});',
            "my.js:2: Error: rolled.sides has the type u32",
        ),
        ('twinrun.record("roll");', "my.js:2: Error: the probe has no hook roll with"),
        ("Interceptor.replace(roll, roll);", "my.js:2: Error: twinrun hooks"),
    ],
)
def test_an_error_names_its_line_and_makes_the_run_unsound(lab, script, fault):
    result = twinrun.run(probe_with(lab, script, PROBE + OWN_HOOK))
    assert result.faults[0].startswith(f"the script failed: {fault}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("script: none.js", "is not a file"),
        ("hooks: {a: {from_script: {}}}", "the probe has none"),
        ("hooks: {a: {optional: true}}", "`at` is required"),
        ("script: my.js\nhooks: {a: {from_script: {x: int}}}", "unknown type"),
        ("script: my.js\nhooks: {a: {from_script: {}, at: roll}}", "takes no at"),
        ("script: my.js\nhooks: {a: {from_script: {}}, b: {at: roll, within: a}}", "no other hook"),
    ],
)
def test_a_probe_that_does_not_fit_its_script_is_refused(lab, text, cause):
    with pytest.raises(UsageError, match=cause):
        twinrun.run(probe_with(lab, "", text))


def test_a_hooked_function_with_a_listener_still_returns_after_a_tail_call_to_another(lab):
    source = """
        volatile int one = 1;
        __attribute__((noinline)) int inner(int x) { return x + one; }
        __attribute__((noinline)) int roll(int sides) { return inner(sides + one); }
        int main() { printf("%d", roll(6)); }"""
    lab.write("my.js", FIND + LISTEN)
    hooks = "".join(
        f"  {name}: {{at: {name}, fields: {{result: ret as i32}}}}\n" for name in ("roll", "inner")
    )
    capture = twinrun.run(lab.probe(PROBE + hooks, source, "-O2")).capture
    results = {event.hook: event.fields["result"] for event in twinrun.events(capture)}
    assert results == {"roll": 8, "inner": 8, "rolled": 8}
