import json
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from twinrun.binaries.constants import parse_constant
from twinrun.binaries.scan import scan_file
from twinrun.cli.scan import scan
from twinrun.errors import UsageError
from twinrun.probe.places.address_files import read_addresses
from twinrun.standin.build import build

MT, WIDE = 0x6C078965, 6364136223846793005

X86 = """
.intel_syntax noprefix
_start:
    mov al, 0x65                # 65 89 07 6c, across three instructions
    mov [{di}], eax
    insb
    mov dword ptr [{di}+0x65], 0x6c0789   # and across two fields of one
    .byte 0xe8, 0x65, 0x89, 0x07, 0x6c   # and as the distance of a call
    .fill 3000, 2, 0xc031
seed:
    imul eax, ecx, 0x6c078965
    lea eax, [{di}+2531011]
    {wide}
    ret
.size seed, .-seed
"""
ARM64 = """
_start:
    mov w1, #0x8965             // The halves go to different registers.
    mov w2, #1
    movk w2, #0x6c07, lsl #16
    mov w3, #16807              // The first piece of another number.
    movk w3, #1, lsl #16
seed:
    mov w4, #0x8965
    add w0, w0, w5
    movk w4, #0x6c07, lsl #16
    ldr w6, pool
    mov x7, #0x7f2d
    movk x7, #0x4c95, lsl #16
    movk x7, #0xf42d, lsl #32
    movk x7, #0x5851, lsl #48
    mov w8, #0x7fffffff
    ret
.size seed, .-seed
pool: .word 2531011
"""
DATA = ".data\n.balign 4\n.long 0x9908b0df\n"
SOURCES = {
    "x86": X86.format(di="edi", wide="mov eax, 0x4c957f2d"),
    "x86_64": X86.format(di="rdi", wide=f"movabs rax, {WIDE}"),
    "aarch64": ARM64,
}


def assemble(folder, machine, *flags):
    source, program = folder / "program.s", folder / "program"
    source.write_text(f".globl _start, seed\n.type seed, %function\n{SOURCES[machine]}{DATA}")
    target = [
        "-target",
        f"{machine}-linux-none",
        "-nostdlib",
        "-rtlib=none",
        "-fno-sanitize=undefined",
        "-Wl,--no-gc-sections",
    ]
    subprocess.run(
        [sys.executable, "-m", "ziglang", "cc", *target, *flags, source, "-o", program], check=True
    )
    return program


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return assemble(tmp_path_factory.mktemp("scan"), "x86", "-s")


@pytest.mark.parametrize("machine", SOURCES)
def test_constants_are_found_only_where_instructions_use_them(tmp_path, machine):
    hits = scan_file(assemble(tmp_path, machine, "-g"))
    assert [hit.constant for hit in hits] == [MT, 2531011, WIDE, 0x9908B0DF]
    assert hits[0].function == ("seed+0x8" if machine == "aarch64" else "seed+0x0")
    assert all(hit.inside for hit in hits[:3])
    assert "6c07" in hits[0].instruction
    assert (hits[3].section, hits[3].instruction) == (".data", None)

    stripped = scan_file(assemble(tmp_path, machine, "-s"))
    assert [(hit.constant, hit.function) for hit in stripped] == [(hit.constant, None) for hit in hits]


def test_an_arm64_bit_pattern_is_found(tmp_path):
    (hit,) = scan_file(assemble(tmp_path, "aarch64"), [0x7FFFFFFF])
    assert "w8" in hit.instruction


def test_address_files_name_functions_and_say_when_they_only_precede(program, tmp_path):
    (hit,) = scan_file(program, [MT])
    file = tmp_path / "addresses.json"

    def function(entry):
        file.write_text(json.dumps({"Init": entry}))
        (named,) = scan_file(program, [MT], read_addresses([file]))
        return named.function, named.inside

    assert function({"address": hit.address - 4, "size": 20}) == ("Init+0x4", True)
    assert function({"address": hit.address - 4, "size": 4}) == (None, False)
    assert function({"rva": hit.place.partition("+")[2]}) == ("Init+0x0", False)


def test_the_command_exits_with_whether_it_found_anything(program):
    app = typer.Typer()
    app.command()(scan)
    found = CliRunner().invoke(app, [str(program), "0x6C078965", "--json"])
    assert found.exit_code == 0
    assert [hit["instruction"] for hit in json.loads(found.stdout)["hits"]] == ["imul eax, ecx, 0x6c078965"]
    assert "MT19937 seeding" in CliRunner().invoke(app, [str(program)]).stdout
    assert CliRunner().invoke(app, [str(program), "123456789"]).exit_code == 1


@pytest.mark.parametrize("text", ["6C078965", "00401000", "-5", "", "1e9"])
def test_a_constant_that_could_be_misread_is_refused(text):
    with pytest.raises(UsageError, match="not a constant"):
        parse_constant(text)


@pytest.mark.parametrize("size", [0, 3, 60, 2000])
def test_a_truncated_program_is_refused(program, tmp_path, size):
    (tmp_path / "cut").write_bytes(program.read_bytes()[:size])
    with pytest.raises(UsageError):
        scan_file(tmp_path / "cut")


@pytest.mark.parametrize("target", ["native", "windows-x86"])
def test_the_stand_ins_inlined_seeding_is_found_beside_its_seed_function(target):
    built = build(target)
    hits = scan_file(built.executable, [MT], read_addresses([built.addresses_file]))
    assert sorted(hit.function.partition("+")[0] for hit in hits) == ["Application_Initialize", "RNG_Seed"]
