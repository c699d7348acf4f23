"""Addresses come with the names of their functions, and events with their ticks."""

import json
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.programs import compiled
from twinrun import events, run
from twinrun.captures.function_names import FunctionNames, ModuleFunctions
from twinrun.runner.functions.pe_functions import pe_functions
from twinrun.runner.functions.table import FunctionSymbol, FunctionTable
from twinrun.symbol_spelling import as_in_source

GAME = """
    #define APART __attribute__((noinline))
    volatile int sink;
    APART int draw(int bound) { sink += bound; return sink; }
    APART void tick(void) { sink += 1; }
    APART void named(void) { draw(1); sink++; }
    APART static void hidden(int bound) { draw(bound); sink++; }
    int main(int count, char **words) {
        named();
        for (int turn = 0; turn < 3; turn++) { tick(); hidden(turn == 2 ? count : 7); }
        puts("done");
    }
"""
HOOKS = "hooks: {draw: {at: draw, fields: {bound: arg0}}, step: tick}\n"


def callers(capture):
    return [event.caller_function for event in events(capture, ["draw"])]


def test_a_capture_names_callers_and_ticks_after_the_program_has_gone(lab, guest):
    probe = lab.probe(HOOKS + "tick: step", GAME, "-g")
    a = run(probe, guest=guest).capture.folder
    probe.write_text(probe.read_text().replace("[./program]", "[./program, more]"))
    b = run(probe, guest=guest).capture.folder
    (lab.folder / "program").unlink()

    lines = [json.loads(line) for line in lab.cli("show", a, "--jsonl", "--hook", "draw").stdout.splitlines()]
    assert lines == [event.as_json() for event in events(a, ["draw"])]
    assert [line["caller_function"] for line in lines] == ["named", "hidden", "hidden", "hidden"]
    assert [line["tick"] for line in lines] == [-1, 0, 1, 2]
    said = lab.cli("diff", a, b, status=1).stdout
    assert "First divergence at tick 2, in bound of draw" in said
    assert " in hidden  bound=2" in said


def test_stripped_code_gets_no_name_from_the_symbol_before_it_but_does_from_an_address_file(lab):
    probe = lab.probe(HOOKS, GAME, "-g")
    listing = subprocess.run(["nm", "program"], capture_output=True, text=True, check=True).stdout
    (address,) = (line.split()[0] for line in listing.splitlines() if line.endswith(" hidden"))
    subprocess.run(["strip", "program"], check=True)
    assert callers(run(probe).capture) == ["named", None, None, None]

    lab.write("names.json", json.dumps({"Monster_Think": f"0x{address}"}))
    probe.write_text(probe.read_text() + "target: {address_files: [names.json]}\n")
    capture = run(probe).capture
    (lab.folder / "names.json").unlink()
    assert callers(capture) == ["named", *["Monster_Think"] * 3]
    assert lab.cli("verify", capture.folder)


@pytest.mark.parametrize("target", ["windows-x86", "windows-x86_64"])
def test_a_windows_export_does_not_lend_its_name_to_the_function_after_it(target):
    """Each function has a constant of its own, by which its code is found. The later ones are not aligned."""
    source = "volatile int sink;\n"
    for number in range(20):
        kind = "static" if number % 2 else "__declspec(dllexport)"
        attributes = "noinline" if number < 10 else "noinline, minsize"
        body = f'sink = {0x5EED00 + number}; puts(""); sink++;'
        source += f"{kind} __attribute__(({attributes})) void f{number}(void) {{ {body} }}\n"
    calls = "".join(f"f{number}();" for number in range(20))
    image = compiled(f"{source} int main(void) {{ {calls} }}", "-O2", target=target).read_bytes()
    functions = ModuleFunctions(pe_functions("game.exe", image), [])
    text = image.index(b".text\0")
    start, _, offset = (int.from_bytes(image[text + at : text + at + 4], "little") for at in (12, 16, 20))
    constants = [image.index((0x5EED00 + number).to_bytes(4, "little")) for number in range(20)]
    names = [functions.holding(at - offset + start) for at in constants]
    assert names == [None if number % 2 else f"f{number}" for number in range(20)]


@given(st.lists(st.tuples(st.integers(1, 9), st.booleans(), st.booleans()), min_size=1, max_size=12))
def test_an_address_is_named_only_within_the_known_bounds_of_a_named_function(layout):
    extents, symbols, expected = [], [], []
    for number, (size, is_named, is_bounded) in enumerate(layout):
        start = len(expected)
        if is_named:
            symbols.append(FunctionSymbol(start, 0, f"f{number}"))
        if is_bounded:
            extents.append((start, size))
        expected += [f"f{number}" if is_named and is_bounded else None] * size
    names = FunctionNames(lambda: {"a+b": ModuleFunctions(FunctionTable("a+b", 0, extents, []), symbols)})
    assert [names.calling(f"a+b+{at + 1:#x}") for at in range(len(expected) + 1)] == [*expected, None]


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZN4Dice4rollEi", "Dice::roll"),
        ("_ZNK4Dice4rollEPFviE.cold", "Dice::roll"),
        ("?roll@Dice@@QAEHH@Z", "Dice::roll"),
        ("?name@Dice@@QBEPBDXZ", "Dice::name"),
        ("_Z3maxIjEvT_", "max<unsigned int>"),
        ("_ZN4DiceclEv", "Dice::operator()"),
        ("_ZN4DiceltERKS_", "Dice::operator<"),
        ("_ZN12_GLOBAL__N_14rollEv", "(anonymous namespace)::roll"),
        ("_Znonsense", "_Znonsense"),
        ("main", "main"),
    ],
)
def test_a_symbol_is_spelled_as_in_its_source(symbol, name):
    assert as_in_source(symbol) == name


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("tick: stpe\nhooks: {step: tick}", "no hook 'stpe'"),
        ("tick: step\nhooks: {step: {at: tick, fields: {tick: arg0}}}", "has a field `tick`"),
    ],
)
def test_a_wrong_tick_is_refused(lab, keys, said):
    probe = lab.probe(f"command: [{shutil.which('true')}]\n{keys}")
    assert said in lab.cli("run", probe, status=2).stderr
