"""The calls that a program makes to a library's function, on each system and processor."""

import subprocess
import sys

import pytest

from twinrun.binaries.image import read_image
from twinrun.binaries.imports import read_imports
from twinrun.binaries.scan import Scanner
from twinrun.errors import UsageError
from twinrun.tracing.import_slots import passes_arguments_on, slot_read_by
from twinrun.tracing.instructions import decode

SOURCE = r"""
#ifdef _WIN32
#define NAMED __declspec(dllexport) __attribute__((noinline))
#define DIRECT __declspec(dllimport)
#else
#define NAMED __attribute__((noinline))
#define DIRECT
#endif
unsigned GetTickCount(void);
DIRECT unsigned GetCurrentProcessId(void);
NAMED unsigned seed(void) { return GetTickCount() + 1; }
NAMED unsigned mix(void) { return GetCurrentProcessId() + 1; }
NAMED unsigned begin(void) { return GetTickCount() * 3 + mix(); }
"""
TARGETS = {
    "aarch64-linux-gnu": "arm64",
    "x86_64-linux-gnu": "x64",
    "x86_64-linux-gnu -fcf-protection=full": "x64",
    "x86-windows-gnu": "ia32",
    "x86_64-windows-gnu": "x64",
}


@pytest.fixture(scope="module", params=TARGETS)
def built(request, tmp_path_factory):
    """An optimised library that calls two functions of another, and its processor."""
    folder = tmp_path_factory.mktemp("imports")
    (folder / "main.c").write_text(SOURCE)
    zig = [sys.executable, "-m", "ziglang"]
    flags = ["-O2", "-g0", "-fasynchronous-unwind-tables", "-target", *request.param.split()]
    flags += ["-shared", "-nostdlib", "-rtlib=none", "-fno-sanitize=undefined", "-fno-stack-protector"]
    if "windows" in request.param:
        (folder / "clock.def").write_text("LIBRARY clock.dll\nEXPORTS\nGetTickCount\nGetCurrentProcessId\n")
        machine = "i386" if TARGETS[request.param] == "ia32" else "i386:x86-64"
        subprocess.run(
            [*zig, "dlltool", "-m", machine, "-d", "clock.def", "-l", "clock.lib"], cwd=folder, check=True
        )
        flags += ["-Wl,--entry=begin", "clock.lib"]
    subprocess.run([*zig, "cc", *flags, "main.c", "-o", "game"], cwd=folder, check=True)
    return folder / "game", TARGETS[request.param]


def test_a_scan_lists_the_calls_of_an_import_and_not_its_stub(built):
    scanner = Scanner(built[0])
    for name, callers in {"GetTickCount": ["begin", "seed"], "GetCurrentProcessId": ["mix"]}.items():
        hits = scanner.references_to(name)
        assert sorted(hit.function.partition("+")[0] for hit in hits) == callers
        assert {(hit.access, hit.sought) for hit in hits} == {("call", name)}
    with pytest.raises(UsageError, match="GetTickCont") as refused:
        scanner.references_to("GetTickCont")
    assert "GetTickCount" in refused.value.fix


@pytest.mark.parametrize("first_offset", [0, 0x20038, 0x20FF8])
def test_a_traced_call_leads_to_the_slot_of_its_import_wherever_its_module_is_in_the_trace(
    built, first_offset
):
    file, architecture = built
    image, names = read_image(file), dict(read_imports(file))

    def block_at(offset):
        instructions = decode(architecture, image.read(image.base + offset - first_offset, 24), offset)
        last = next(number for number, each in enumerate(instructions) if each.flow != "next")
        return instructions[: last + 1]

    for name in ("GetTickCount", "GetCurrentProcessId"):
        block = block_at(Scanner(file).references_to(name)[0].address - image.base + first_offset)
        if block[-1].target is not None:
            block = block_at(block[-1].target)
            assert passes_arguments_on(block)
        assert names[slot_read_by(block, moved_by=image.base - first_offset) - first_offset] == name


def test_a_function_that_sets_an_argument_and_jumps_to_an_import_is_no_stub():
    clears_edi, jumps = bytes.fromhex("31ff"), bytes.fromhex("ff2500100000")
    assert passes_arguments_on(decode("x64", jumps, 0))
    assert not passes_arguments_on(decode("x64", clears_edi + jumps, 0))


def test_a_scan_takes_an_import_of_cpp_by_the_name_that_a_trace_gives_it(tmp_path):
    (tmp_path / "main.cc").write_text(
        "struct Dice { static int roll(int); }; int play() { return Dice::roll(6) + 1; }"
    )
    subprocess.run(["g++", "-shared", "-fPIC", "main.cc", "-o", "game"], cwd=tmp_path, check=True)
    scanner = Scanner(tmp_path / "game")
    (by_source,), (by_symbol,) = map(scanner.references_to, ("Dice::roll", "_ZN4Dice4rollEi"))
    assert (by_source.address, by_source.access) == (by_symbol.address, "call")


def test_a_file_that_is_cut_short_anywhere_gives_no_import_that_it_lacks(built, tmp_path):
    content, whole = built[0].read_bytes(), set(read_imports(built[0]))
    for size in range(0, len(content), 37):
        (tmp_path / "cut").write_bytes(content[:size])
        assert set(read_imports(tmp_path / "cut")) <= whole
