"""Scanning stripped programs for bytes, references and the starts of functions, checked against their symbols."""

import random
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.doom import PROGRAM, doom_places
from support.visual_cxx import fetched
from twinrun.binaries.constants import byte_pattern
from twinrun.binaries.functions import FileFunctions
from twinrun.binaries.image import Image, ImageSection, read_image
from twinrun.binaries.references import References
from twinrun.binaries.scan import MAX_MATCHES, Scanner
from twinrun.binaries.x86 import X86Decoder
from twinrun.errors import UsageError
from twinrun.probe.places.addresses import Addresses

SOURCE = r"""
#define APART __attribute__((noinline, visibility("default")))
#ifdef _WIN32
#define NAMED __declspec(dllexport) APART
#else
#define NAMED APART
#endif
const unsigned char table[256] = {0, 8, 109, 220, 222, 241, 149, 107, 75, 248};
static int position;
const void *volatile shown;
NAMED int draw(void) { position = (position + 1) & 255; return table[position]; }
NAMED void clear(void) { position = 0; }
NAMED void complain(void) { shown = "Fatal: consistency failure"; }
NAMED void complain_widely(void) { shown = u"Out of dice"; }
NAMED int mix(int seed) { return (seed ^ draw()) * 0x6c078965 + 1; }
int (*volatile chosen)(int) = mix;
NAMED int begin(int count) { clear(); complain(); complain_widely(); return chosen(count) + draw(); }
"""
TARGETS = ["aarch64-linux-gnu", "x86_64-linux-gnu", "x86-windows-gnu", "x86_64-windows-gnu"]


@pytest.fixture(scope="module", params=TARGETS)
def program(request, tmp_path_factory):
    """A scanner of an optimised program that sees no symbol, and the names of its functions by their starts."""
    folder = tmp_path_factory.mktemp("references")
    (folder / "main.c").write_text(SOURCE)
    flags = ["-O2", "-g0", "-fasynchronous-unwind-tables", "-target", *request.param.split()]
    flags += ["-shared", "-nostdlib", "-rtlib=none", "-fno-sanitize=undefined", "-fno-stack-protector"]
    flags += ["-Wl,--entry=begin"] if "windows" in request.param else ["-Wl,-Bsymbolic"]
    subprocess.run(
        [sys.executable, "-m", "ziglang", "cc", *flags, "main.c", "-o", "game"], cwd=folder, check=True
    )
    image = read_image(folder / "game")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("twinrun.binaries.scan.read_image", lambda _: without_names(image))
        return Scanner(folder / "game"), {
            found.address: found.name for found in image.functions if found.name
        }


def without_names(image):
    return replace(image, functions=tuple(found for found in image.functions if not found.name))


def named(hits, names):
    return {names[hit.function_start] for hit in hits if hit.inside}


def test_a_table_leads_to_the_draw_and_its_index_to_the_function_that_clears_it(program):
    scanner, names = program
    (table,) = scanner.find_bytes("00 08 6d ?? de f1")
    assert named(table.references, names) == {"draw"}
    draw = table.references[0].function_start
    callers = [hit for hit in scanner.references_to(draw) if hit.access == "call"]
    assert len(callers) == 2
    (index,) = {hit.target for hit in scanner.references_in(draw) if hit.access == "write"}
    uses = scanner.references_to(index)
    assert named([hit for hit in uses if hit.access == "write"], names) == {"draw", "clear"}
    assert named([hit for hit in uses if hit.access == "read"], names) == {"draw"}


def test_part_of_a_message_leads_to_the_function_that_shows_it(program):
    scanner, names = program
    for text, function in (("consistency", "complain"), ("of dice", "complain_widely")):
        (found,) = scanner.find_text(text)
        assert named(found.references, names) == {function}


def test_a_function_that_only_a_pointer_leads_to_has_its_start(program):
    scanner, names = program
    (hit,) = scanner.uses_of([0x6C078965])
    assert named([hit], names) == {"mix"}
    assert "pointer" in {found.access for found in scanner.references_to(hit.function_start)}


def functions_of(code, architecture="x86"):
    image = Image(
        "game", architecture, 0x400000, (ImageSection(".text", 0x401000, memoryview(code), True),), ()
    )
    return FileFunctions(image, References(image), Addresses())


def test_a_function_that_is_only_jumped_to_is_never_surely_part_of_the_one_before():
    caller = bytes.fromhex("e8 0b000000 c3").ljust(16, b"\xcc")
    jumper = bytes.fromhex("31c0 e9 09000000").ljust(16, b"\xcc")
    functions = functions_of(caller + jumper + bytes.fromhex("40 40 c3"))
    assert functions.around(0x401012) == (0x401010, "", True)
    assert functions.around(0x401021) == (0x401020, "", False)


@settings(max_examples=150)
@given(st.binary(max_size=120), st.sampled_from(["x86", "x86-64", "arm64"]), st.integers(0, 119))
def test_any_bytes_can_be_taken_for_code(code, architecture, offset):
    image = Image(
        "game", architecture, 0x400000, (ImageSection(".text", 0x401000, memoryview(code), True),), ()
    )
    references = References(image)
    for found in references.within(range(0x401000, 0x401000 + len(code)))[:3]:
        assert all(other.target == found.target for other in references.to(found.target))
    function = functions_of(code, architecture).around(0x401000 + offset)
    assert function is None or function.start <= 0x401000 + offset


def test_no_sure_start_in_code_of_visual_cxx_is_wrong():
    """The exports of a 32-bit Python, which has no unwinding tables, are hidden from the scan and then compared."""
    image = read_image(fetched() / "python/python35.dll")
    code, hidden = image.sections[0], without_names(image)
    functions, decoder = FileFunctions(hidden, References(hidden), Addresses()), X86Decoder(image, code)
    exports = sorted({found.address for found in image.functions if image.section_at(found.address) is code})
    sure = 0
    for start in random.Random(1).sample(exports, 200):
        address = start
        while (instruction := decoder.in_brief(address)).mnemonic not in ("ret", "jmp", "call"):
            address += instruction.size
        found = functions.around(address)
        if found and found.is_sure:
            assert found.start == start
            sure += 1
    assert sure > 100


def test_the_real_generator_of_visual_cxx_is_found_with_its_start_and_its_callers():
    scanner = Scanner(fetched() / "site/numpy/random/mtrand.pyd")
    seeding = {hit.function_start for hit in scanner.uses_of([0x6C078965]) if hit.inside}
    assert 0x100525C0 in seeding
    assert any(hit.access == "call" for hit in scanner.references_to("mtrand.pyd+0x525c0"))


def test_dooms_table_is_listed_with_the_five_functions_that_draw_from_it(lab):
    places = doom_places()
    (table,) = lab.json("scan", PROGRAM, "--bytes", "00 08 6d dc de f1")["hits"]
    draws = {places[name] for name in places if name.endswith("Random") and "Clear" not in name}
    assert {int(hit["function_start"], 16) for hit in table["references"]} == draws
    lab.write("names.txt", "".join(f"{name} {address:#x}\n" for name, address in places.items()))
    shown = lab.cli("scan", PROGRAM, "--refs", "prndindex", "--addresses", "names.txt").stdout
    assert any("M_ClearRandom+" in line and "writes" in line for line in shown.splitlines())


@pytest.mark.parametrize("text", ["00086d", "00 08 6D", "0x00, 0x08, 0x6d,", r"\x00\x08\x6d"])
def test_bytes_are_read_as_people_paste_them(text):
    assert byte_pattern(text).fullmatch(b"\x00\x08\x6d")


@pytest.mark.parametrize("text", ["0 8 109", "0x6c078965", "8b", "?? ??", "hello", ""])
def test_bytes_that_could_be_misread_are_refused(text):
    with pytest.raises(UsageError):
        byte_pattern(text)


def test_what_cannot_be_looked_for_is_refused_with_its_cause():
    program = shutil.which("bash")
    with pytest.raises(UsageError, match=f"more than {MAX_MATCHES:,} times"):
        Scanner(program).find_bytes("00 00")
    with pytest.raises(UsageError, match="neither an address nor a name"):
        Scanner(program).references_to("no_such_name")
    with pytest.raises(UsageError, match="is not in bash"):
        Scanner(program).references_to("other.dll+0x1000")
