import platform
import shutil

import lief
import pytest

import twinrun
from support.programs import compiled

ARM = platform.machine() == "aarch64"
PROGRAM = """
    int target(int n) { __asm__ volatile("nop; nop; nop; nop; nop; nop; nop; nop"); return n + 0x1234; }
    __attribute__((naked)) void site(void) { __asm__("%s target"); }
    int main() { printf("%%d", target(5)); }""" % ("bl" if ARM else "call")


def values(probe, field="n"):
    result = twinrun.run(probe)
    assert result.faults == []
    return [event.fields[field] for event in twinrun.events(result.capture)]


@pytest.fixture
def target():
    binary = lief.parse(compiled(PROGRAM))
    address = binary.get_symbol("target").value
    return address, bytes(binary.get_content_from_virtual_address(address, 24)).hex(" ")


@pytest.mark.parametrize(
    "place",
    [
        "target",
        "program!target",
        "program+{rva:#x}",
        "{rva:08x}",
        "FUN_{rva:08x}",
        "named",
        "from_file",
        "{{callee: site}}",
        "{{pattern: {code}}}",
    ],
)
def test_every_kind_of_place_finds_the_same_function(lab, target, place):
    rva, code = target
    lab.write("addresses.json", f'{{"from_file": "{rva:#x}"}}')
    probe = f"""
        target: {{addresses: {{named: {rva:#x}}}, address_files: addresses.json}}
        hooks:
          f:
            at: {place.format(rva=rva, code=code)}
            fields: {{n: arg0}}"""
    assert values(lab.probe(probe, PROGRAM)) == [5]


def test_an_address_counts_from_where_the_disassembler_put_the_program(lab, target):
    probe = f"{{target: {{base: 0x100000}}, hooks: {{f: {{at: {target[0] + 0x100000:08x}, fields: {{n: arg0}}}}}}}}"
    lab.probe("", PROGRAM)
    assert values(
        lab.write("probe.yaml", probe.replace("{", "{command: [./program], inputs: program, ", 1))
    ) == [5]


def test_a_hook_in_the_middle_of_a_function_reads_a_register_and_disturbs_nothing(lab):
    load, register = ("mov x9, #77", "x9") if ARM else ("mov $77, %r10", "r10")
    c = f"""
        void other(void) {{}}
        int f(int n) {{ other(); __asm__ volatile("{load}; .globl middle; middle: .rept 16; nop; .endr"); return n; }}
        int main() {{ printf("%d", f(42)); }}"""
    result = twinrun.run(lab.probe(f"hooks: {{f: {{at: middle, fields: {{n: {register}}}}}}}", c))
    assert result.capture.output("stdout").read_text() == "42"
    assert [event.fields for event in twinrun.events(result.capture)] == [{"n": 77}]


def test_hooks_are_in_place_before_the_programs_constructors(lab):
    c = """
        void f(int n) {}
        __attribute__((constructor)) void early(void) { f(1); }
        int main() { f(2); puts("x"); }"""
    assert values(lab.probe("hooks: {f: {at: f, fields: {n: arg0}}}", c)) == [1, 2]


@pytest.mark.parametrize("place", ["late", "libplug.so!late", "libplug!late"])
def test_a_hook_reaches_a_module_that_loads_later_and_loads_again(lab, place):
    plug = "void late(int n) {} __attribute__((constructor)) static void init(void) { late(0); }"
    shutil.copy(compiled(plug, "-shared"), lab.folder / "libplug.so")
    c = """
        #include <dlfcn.h>
        int main() {
          for (int n = 1; n < 3; n++) {
            void *plug = dlopen("./libplug.so", RTLD_NOW);
            ((void (*)(int)) dlsym(plug, "late"))(n);
            dlclose(plug);
          }
          puts("x");
        }"""
    shutil.copy(compiled(c, "-ldl"), lab.folder / "program")
    probe = f"command: [./program]\ninputs: [program, libplug.so]\nhooks: {{f: {{at: {place}, fields: {{n: arg0}}}}}}"
    assert values(lab.probe(probe)) == [0, 1, 0, 2]


def test_a_function_of_the_vdso_is_hooked_also_for_a_module_that_loads_later(lab):
    clock = (
        "#include <sys/time.h>\nlong %s(void) { struct timeval t; gettimeofday(&t, 0); return t.tv_sec; }\n"
    )
    shutil.copy(compiled(clock % "late", "-shared"), lab.folder / "libplug.so")
    main = """#include <dlfcn.h>
        int main() { printf("%ld ", own()); printf("%ld", ((long (*)()) dlsym(dlopen("./libplug.so", 2), "late"))()); }"""
    shutil.copy(compiled(clock % "own" + main, "-ldl"), lab.folder / "program")
    probe = """
        command: [./program]
        inputs: [program, libplug.so]
        hooks:
          clock:
            at: gettimeofday
            fields: {seconds: {value: i64(arg0), when: exit}}
            pin: {field: seconds, value: 1234}"""
    assert twinrun.run(lab.probe(probe), arm="pin").capture.output("stdout").read_text() == "1234 1234"


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ("targett", "no module that the program loaded has that symbol.\nDid you mean 'target'?"),
        ("libc.so.6!nowhere", "libc.so.6 has no symbol nowhere"),
        ("nowhere.so!f", "no module that the program loaded is named nowhere.so"),
        ("0x7fff0000", "lies outside program"),
        ("{callee: target}", "not a direct call"),
        ("{pattern: 'de ad be ef ?? 01 02'}", "matches 0 times"),
        ("{pattern: 00}", "must match once"),
        ("environ", "it is data, not code"),
    ],
)
def test_a_wrong_place_is_an_error_with_its_line_and_leaves_no_capture(lab, place, message):
    with pytest.raises(twinrun.UsageError) as error:
        twinrun.run(lab.probe(f"hooks:\n  f:\n    at: {place}", PROGRAM))
    assert "probe.yaml:5: " in str(error.value)
    assert message in str(error.value)
    assert list(lab.captures.iterdir()) == []


def test_an_optional_hook_may_be_absent(lab):
    assert values(lab.probe("hooks: {f: {at: nowhere, optional: true}}", PROGRAM)) == []


def test_a_register_of_another_processor_is_refused(lab):
    with pytest.raises(twinrun.UsageError, match=r"probe.yaml:3: .* has no register"):
        twinrun.run(
            lab.probe(f"hooks: {{f: {{at: target, fields: {{n: {'ecx' if ARM else 'x0'}}}}}}}", PROGRAM)
        )


def test_a_wrong_place_is_traced_to_the_address_behind_its_name(lab):
    names = "target: {addresses: {Seed: {callee: SeedCall}, SeedCall: 0x7fff0000}}\nhooks: {h: Seed}"
    with pytest.raises(
        twinrun.UsageError, match=r"the callee at SeedCall \(0x7fff0000\), and it lies outside"
    ):
        twinrun.run(lab.probe(names, "int main() {}"))
