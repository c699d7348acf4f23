"""A watchpoint reports the writes to its own word, by the instructions that made them."""

import platform
import shutil

import pytest

import twinrun
from support.programs import compiled
from twinrun.guests import registry

ARM = platform.machine() == "aarch64"
PAIR = """
    #include <pthread.h>
    #include <signal.h>
    volatile struct { unsigned a, b, rest[30]; } pair __attribute__((aligned(64)));
    void begin(void) {}
    void end(void) {}
"""
HOOKS = """
    hooks:
      begin: begin
      end: end
      a: {at: pair, watchpoint: {from: begin, until: end}}
      b: {at: pair+4, watchpoint: {from: begin, until: end}}"""


def writes(result):
    """Return the hook and the value of each write, and whether it names an instruction."""
    events = twinrun.events(result.capture, ["a", "b"])
    return [(each.hook, each.fields["value"], each.fields["instruction"] != "0x0") for each in events]


def test_a_write_of_the_same_value_counts_for_its_own_word_alone(lab):
    c = 'int main() { begin(); pair.a = 1; pair.a = 1; pair.b = 0; end(); puts("x"); }'
    result = twinrun.run(lab.probe(HOOKS, PAIR + c))
    assert writes(result) == [("a", 1, True), ("a", 1, True), ("b", 0, True)]


def test_what_the_kernel_wrote_is_blamed_on_no_instruction(lab):
    c = """
        int main() {
          int ends[2]; pipe(ends); write(ends[1], "\\7", 1);
          begin(); read(ends[0], (void *) &pair.b, 1); pair.a = 5; end(); puts("x");
        }"""
    assert writes(twinrun.run(lab.probe(HOOKS, PAIR + c))) == [("a", 5, True), ("b", 7, False)]


def test_a_trap_that_the_program_raises_reaches_its_handler_and_is_no_write(lab):
    c = """
        void trapped(int number) { puts("trapped"); }
        int main() { signal(SIGTRAP, trapped); begin(); raise(SIGTRAP); pair.a = 1; end(); }"""
    result = twinrun.run(lab.probe(HOOKS, PAIR + c))
    assert result.capture.output("stdout").read_text() == "trapped\n"
    assert writes(result) == [("a", 1, True)]


ARM_STORES = r"""
    int main() {
      register volatile void *at __asm__("x9");
      begin();
      at = &pair;
      __asm__ volatile(
        "mov w1, #1; mov w2, #2; stp w1, w2, [x9];"
        "mov w1, #0x103; strb w1, [x9, #4]!;"
        "str wzr, [x9], #-4;"
        "add x3, x9, #8; mov w4, #-2; mov w1, #5; str w1, [x3, w4, sxtw #2];"
        "movi v0.4s, #6; stur q0, [x9];"
        "1: ldxr w1, [x9]; add w1, w1, #1; stxr w2, w1, [x9]; cbnz w2, 1b;"
        "movi v0.4s, #8; st1 {v0.4s}, [x9];"
        : "+r"(at) :: "x1", "x2", "x3", "x4", "v0", "memory");
      long moved = (char *) at - (char *) &pair;
      end();
      printf("%u %u %u %ld", pair.a, pair.b, pair.rest[0], moved);
    }"""
X86_STORES = r"""
    int main() {
      void *at = (void *) &pair;
      long count = 8;
      begin();
      pair.a = 1, pair.a = 1, pair.b = 0;
      __atomic_fetch_add(&pair.b, 2, __ATOMIC_SEQ_CST);
      __asm__ volatile(".globl filling; filling: rep stosl" : "+D"(at), "+c"(count) : "a"(9) : "memory");
      end();
      printf("%u %u %u", pair.a, pair.b, pair.rest[0]);
    }"""


def check_x86_stores(result):
    assert result.capture.output("stdout").read_text() == "9 9 9"
    assert writes(result)[:4] == [("a", 1, True), ("a", 1, True), ("b", 0, True), ("b", 2, True)]
    assert sorted(write[:2] for write in writes(result)[4:]) == [("a", 9), ("b", 9)]
    filled = list(twinrun.events(result.capture, ["a", "b"]))[4:]
    (filling,) = {each.fields["filling"] for each in twinrun.events(result.capture, ["end"])}
    # A processor that fills many words at once stops only once for both.
    assert {each.fields["instruction"] for each in filled} - {"0x0"} == {filling}


X86_HOOKS = HOOKS.replace("end: end", "end: {at: end, fields: {filling: filling}}")


def test_each_kind_of_store_does_its_work_and_counts_for_the_words_that_it_covers(lab):
    if not ARM:
        check_x86_stores(twinrun.run(lab.probe(X86_HOOKS, PAIR + X86_STORES)))
        return
    result = twinrun.run(lab.probe(HOOKS, PAIR + ARM_STORES))
    assert result.capture.output("stdout").read_text() == "8 8 8 0"
    assert " ".join(f"{hook}{value}" for hook, value, _ in writes(result)) == "a1 b2 b3 b0 a5 a6 b6 a7 a8 b8"
    assert all(is_named for _, _, is_named in writes(result))


def test_the_callers_of_a_write_are_true_through_functions_that_are_hooked(lab):
    c = """
        void nothing(void) {}
        int inner(void) { nothing(); return pair.a = 1; }
        int outer(void) { return inner() + 1; }
        int main() { begin(); outer(); end(); puts("x"); }"""
    hooks = "".join(f"\n      {name}: {{at: {name}, fields: {{result: ret}}}}" for name in ("inner", "outer"))
    result = twinrun.run(lab.probe(HOOKS + hooks, PAIR + c))
    seen = {each.hook: each for each in twinrun.events(result.capture)}
    callers = [seen["a"].caller, *(seen["a"].fields[f"caller{depth}"] for depth in (2, 3, 4))]
    wanted = [seen["inner"].caller, seen["outer"].caller]
    # On x86 the stack is scanned, which can find other return addresses too.
    assert (callers[:2] if ARM else [each for each in callers if each in wanted]) == wanted


def test_threads_that_count_together_lose_no_write(lab):
    c = """
        void *count(void *_) { for (int i = 0; i < 300; i++) __sync_fetch_and_add(&pair.a, 1); return 0; }
        int main() {
          pthread_t thread;
          begin(); pthread_create(&thread, 0, count, 0); count(0); pthread_join(thread, 0); end();
          printf("%u", pair.a);
        }"""
    result = twinrun.run(lab.probe(HOOKS, PAIR + c))
    assert result.capture.output("stdout").read_text() == "600"
    assert [hook for hook, _, _ in writes(result)] == ["a"] * 600


def test_twenty_thousand_writes_fit_in_the_usual_time_out(lab):
    c = 'int main() { begin(); for (int i = 0; i < 20000; i++) pair.a = i; end(); puts("x"); }'
    result = twinrun.run(lab.probe(HOOKS, PAIR + c))
    assert result.faults == []
    assert [value for _, value, _ in writes(result)] == list(range(20000))


def test_a_time_out_that_a_watchpoint_used_up_is_said_to_be_that(lab):
    probe = lab.probe("\n    timeout: 6" + HOOKS, PAIR + "int main() { begin(); for (;;) pair.a++; }")
    assert "watchpoints took" in twinrun.run(probe).faults[-1]


@pytest.mark.windows
@pytest.mark.timeout(900)
@pytest.mark.parametrize("target", ["linux-x86_64", "linux-x86"])
def test_x86_linux_tells_the_words_apart_by_the_instruction(lab, rig, target):
    registry.add(rig.linux_guest())
    shutil.copy(compiled(PAIR + X86_STORES, "-rdynamic", "-fPIC", "-pie", target=target), "program")
    probe = lab.probe("\n    command: [./program]\n    inputs: [program]" + X86_HOOKS)
    check_x86_stores(twinrun.run(probe, guest=rig.admin_host))


@pytest.mark.windows
@pytest.mark.timeout(900)
@pytest.mark.parametrize("target", ["windows-x86", "windows-x86_64"])
def test_windows_tells_the_words_apart_by_the_status_register(lab, windows_guest, target):
    label = "_filling" if target == "windows-x86" else "filling"
    source = PAIR.replace("#include <pthread.h>", "") + X86_STORES.replace("filling", label)
    exports = "".join(f" -export:{name}" for name in ("begin", "end", "pair,data", "filling"))
    shutil.copy(
        compiled(f'{source}\n    __asm__(".section .drectve; .ascii \\"{exports}\\"");', target=target),
        "program.exe",
    )
    probe = lab.probe("\n    command: [./program.exe]\n    inputs: [program.exe]" + X86_HOOKS)
    check_x86_stores(twinrun.run(probe, guest=windows_guest))
