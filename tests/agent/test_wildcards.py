"""A hook at a wildcard takes every function that matches, and its events say which."""

import json
import shutil

import lief
import pytest

import twinrun
from support.cxx import build_cxx
from support.programs import CONFIGS, compiled, needs

WINDOWS_TOOLCHAINS = [
    "msvc-windows-x86",
    "windows-x86",
    pytest.param("msvc-windows-x86_64", marks=pytest.mark.long),
]

DICE = """
    #ifdef _WIN32
    #define SHOWN __declspec(dllexport)
    #else
    #define SHOWN __attribute__((visibility("default")))
    #endif
    extern "C" int puts(const char *);
    struct Board { int size; };
    struct SHOWN Dice {
      static const int faces[2];
      int roll(int n);
      int roll(int n, const Board &board);
      int peek(int n) const;
    };
    const int Dice::faces[2] = {1, 6};
    int Dice::roll(int n) { return n + 1; }
    int Dice::roll(int n, const Board &board) { return n + board.size; }
    int Dice::peek(int n) const { return n + 3; }
    int main() { Dice dice; Board board = {20}; dice.roll(1); dice.roll(2, board); dice.peek(3); puts("x"); }"""
DICE_HOOKS = """
    hooks:
      all: {at: Dice::*, convention: thiscall, fields: {n: arg0 as i32, sum: ret as i32}}
      one: {at: Dice::roll(int, const Board &), convention: thiscall, fields: {n: arg0 as i32}}
      other: Dice::peek"""


def calls(probe, **options):
    result = twinrun.run(probe, **options)
    assert result.faults == []
    return [(each.hook, *each.fields.values()) for each in twinrun.events(result.capture)]


def probe_of(lab, program, text):
    return lab.probe(f"\n    command: [./{program}]\n    inputs: [{program}]{text}")


def test_each_event_names_its_function_and_data_is_left_alone(lab):
    seen = calls(probe_of(lab, build_cxx(DICE, "gcc", ["-rdynamic"]), DICE_HOOKS))
    assert seen == [
        ("all", "Dice::roll(int)", 1, 2),
        ("all", "Dice::roll(int, Board const&)", 2, 22),
        ("one", 2),
        ("all", "Dice::peek(int) const", 3, 6),
        ("other",),
    ]


@pytest.mark.windows
@pytest.mark.timeout(900)
@pytest.mark.parametrize("toolchain", WINDOWS_TOOLCHAINS)
def test_the_names_of_both_kinds_of_compiler_work_on_windows(lab, windows_guest, toolchain):
    probe = probe_of(lab, build_cxx(DICE, toolchain, ["-O0"]), DICE_HOOKS)
    seen = calls(probe, guest=windows_guest)
    assert [(each[0], *each[2:]) for each in seen] == [
        ("all", 1, 2),
        ("all", 2, 22),
        ("one",),
        ("all", 3, 6),
        ("other",),
    ]
    assert seen[0][1] == "Dice::roll(int)"


def test_a_function_with_two_names_is_hooked_once_and_a_later_module_too(lab):
    shutil.copy(compiled("void step_late(int n) {}", "-shared"), "libplug.so")
    c = """
        #include <dlfcn.h>
        void step_one(int n) {}
        void step_other(int n) __attribute__((alias("step_one")));
        int main() {
          step_one(1); step_other(2);
          ((void (*)(int)) dlsym(dlopen("./libplug.so", RTLD_NOW), "step_late"))(3);
          step_one(4); puts("x");
        }"""
    shutil.copy(compiled(c, "-ldl"), "program")
    probe = "command: [./program]\ninputs: [program, libplug.so]\nhooks: {h: {at: step_*, fields: {n: arg0 as i32}}}"
    assert [each[1:] for each in calls(lab.probe(probe))] == [
        ("step_one", 1),
        ("step_one", 2),
        ("step_late", 3),
        ("step_one", 4),
    ]


def test_runs_that_call_different_functions_of_a_wildcard_differ_and_export_them(lab):
    c = """
        void step_left(void) {}
        void step_right(void) {}
        int main() { if (*getenv("WAY") == 'l') step_left(); else step_right(); puts("x"); }"""
    probe = lab.probe("vars: {way: left}\nenv: {WAY: '${way}'}\nhooks: {h: step_*}", c)
    left, twin, right = (
        twinrun.run(probe, variables={"way": way}).capture.folder for way in ("left", "left", "right")
    )
    lab.cli("diff", left, twin)
    assert "step_right" in lab.cli("diff", left, right, status=1).stdout
    assert "step_right" in lab.cli("export", right, "--format", "csv").stdout


def test_a_wildcard_takes_the_names_of_an_address_file(lab):
    c = 'void first(void) {} void second(void) {} int state; int main() { second(); first(); puts("x"); }'
    binary = lief.parse(compiled(c))
    names = {"Seed": "first", "Draw": "second", "State": "state"}
    group = {name: {"rva": hex(binary.get_symbol(symbol).value)} for name, symbol in names.items()}
    lab.write("addresses.json", json.dumps({"RNG": group}))
    probe = lab.probe("target: {address_files: addresses.json}\nhooks: {h: RNG::*}", c)
    assert calls(probe) == [("h", "RNG::Draw"), ("h", "RNG::Seed")]
    assert "2 functions, hooked" in lab.cli("doctor", probe).stdout


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        ("'*'", "a wildcard may match 500"),
        ("nothing_*", "no module that the program loaded has that symbol"),
        ("{at: 'ma*n', fields: {function: arg0}}", "has a `function` of its own"),
    ],
)
def test_a_wildcard_that_cannot_be_used_is_an_error(lab, hook, message):
    with pytest.raises(twinrun.UsageError, match=message):
        twinrun.run(lab.probe(f"hooks: {{h: {hook}}}", "int main() {}"))


def test_sumo_is_hooked_by_wildcard_and_by_name_with_its_output_unchanged(lab):
    needs("sumo", "sumo")
    shutil.copytree(CONFIGS / "sumo", lab.folder, dirs_exist_ok=True)
    lab.write("drive.py", (CONFIGS / "sumo/drive.py").read_text().replace('"--random",', ""))
    probe = lab.probe("""
        command: [/usr/bin/python3, drive.py]
        inputs: [drive.py, road.net.xml, cars.rou.xml]
        hooks:
          cars: MSVehicle::*
          moved: MSVehicle::executeMove
          mangled: _ZN9MSVehicle11executeMoveEv
          seeded: RandHelper::initRand(SumoRNG*, bool, int)""")
    hooked, bare = twinrun.run(probe), twinrun.run(probe, arm="bare")
    assert hooked.faults == []
    assert hooked.capture.outputs == bare.capture.outputs
    functions = [each.fields["function"] for each in twinrun.events(hooked.capture, ["cars"])]
    counts = hooked.capture.calls
    assert functions.count("MSVehicle::executeMove()") == counts["moved"] == counts["mangled"] > 0
    assert len(set(functions)) > 30
    assert counts["seeded"] > 0
