"""Building the stand-in, and other C."""

import ctypes
import struct
from concurrent.futures import ThreadPoolExecutor

import lief
import pytest

from twinrun.errors import UsageError
from twinrun.standin.build import build, compile_c

pytestmark = pytest.mark.timeout(900)  # With an empty cache, Zig first builds each target's C library.


def test_the_windows_build_is_relocatable_and_is_found_by_address_alone():
    game = build("windows-x86")
    image, addresses = lief.parse(game.executable), game.addresses

    def code(name, size):
        return bytes(image.get_content_from_virtual_address(addresses[name], size))

    assert (image.header.machine, image.imagebase) == (lief.PE.Header.MACHINE_TYPES.I386, 0x400000)
    assert image.optional_header.has(lief.PE.OptionalHeader.DLL_CHARACTERISTICS.DYNAMIC_BASE)
    assert not image.has_exports
    assert not list(image.symbols)
    opcode, distance = struct.unpack("<Bi", code("StrategyClient_SeedCall", 5))
    assert (opcode, addresses["StrategyClient_SeedReturn"] + distance) == (0xE8, addresses["RNG_Seed"])
    initialize = code(
        "Application_Initialize", addresses["Integrity_Checksum"] - addresses["Application_Initialize"]
    )
    assert struct.pack("<I", 0x6C078965) in initialize
    assert struct.pack("<I", addresses["g_GlobalRNG"]) in initialize
    # A thiscall method pops its own stack arguments: `ret 16`.
    assert b"\xc2\x10\x00" in code(
        "StrategyApp_RunAI", addresses["StrategyApp_OnMessage"] - addresses["StrategyApp_RunAI"]
    )
    moved = {image.imagebase + entry.address for block in image.relocations for entry in block.entries}
    assert moved.isdisjoint(range(addresses["Integrity_Checksum"], addresses["Integrity_Checksum"] + 32))


def test_the_direct3d_build_imports_what_a_game_does_and_has_the_same_names_and_checked_code():
    plain, game = build("windows-x86"), build("windows-x86", direct3d=True)
    image, plain_image = lief.parse(game.executable), lief.parse(plain.executable)
    imports = {library.name.lower(): {entry.name for entry in library.entries} for library in image.imports}
    assert set(imports) == {
        "msvcr100.dll",
        "d3d9.dll",
        "dinput8.dll",
        "winmm.dll",
        "user32.dll",
        "kernel32.dll",
    }
    assert {"rand", "srand", "fopen", "malloc"} <= imports["msvcr100.dll"]
    assert game.addresses.keys() == plain.addresses.keys()
    # These bytes reach every save, so both builds write the same saves.
    code = image.get_content_from_virtual_address(game.addresses["Integrity_Checksum"], 32)
    plain_code = plain_image.get_content_from_virtual_address(plain.addresses["Integrity_Checksum"], 32)
    assert bytes(code) == bytes(plain_code)
    with pytest.raises(UsageError, match="no Direct3D build"):
        build("linux-x86_64", direct3d=True)


def test_builds_started_together_share_one_result(tmp_path, monkeypatch):
    monkeypatch.setenv("TWINRUN_CACHE", str(tmp_path))
    with ThreadPoolExecutor() as pool:
        one, other = pool.map(build, ["native"] * 2)
    assert one == other
    assert list((tmp_path / "stand-in").iterdir()) == [one.executable.parent]
    assert {path.name for path in one.saves.iterdir()} == {"turn1-state.sav", "ref-turn2.sav"}


def test_the_compiler_makes_shared_libraries_and_reports_a_mistake(tmp_path):
    source = tmp_path / "twice.c"
    source.write_text("int twice(int n) { return 2 * n; }")
    assert ctypes.CDLL(compile_c([source], tmp_path / "twice.so", flags=["-shared"])).twice(21) == 42
    source.write_text("int main(void) { return missing; }")
    with pytest.raises(UsageError, match="missing"):
        compile_c([source], tmp_path / "broken")
