"""twinrun on real 32-bit programs that Visual C++ 2010 optimised. They come from packages, and are cached."""

import io
import json
import shutil
import struct
import zipfile
from pathlib import Path

import lief
import pytest

import twinrun
from support.visual_cxx import fetched
from twinrun.captures.notes import read_notes
from twinrun.captures.values import Gap

pytestmark = pytest.mark.timeout(900)

SCRIPT = """
import _ctypes, kiwisolver
solver, constraint = kiwisolver.Solver(), kiwisolver.Variable("x") >= 1
for attempt in range(2):
    try:
        solver.addConstraint(constraint)
    except kiwisolver.DuplicateConstraint:
        print("duplicate")
solver.removeConstraint(constraint)
solver.addConstraint(constraint)

call, mtrand, state = _ctypes.call_cdeclfunction, _ctypes.LoadLibrary("mtrand.pyd"), bytes(3000)
rk_seed, rk_random = mtrand + 0x525c0, mtrand + 0x52650
call(rk_seed, (1, state))
print(call(rk_random, (state,)) & 0xffffffff)
for draw in range(700):
    call(rk_random, (state,))
"""
UNSEEDED_SCRIPT = """
import _ctypes
call, mtrand, state = _ctypes.call_cdeclfunction, _ctypes.LoadLibrary("mtrand.pyd"), bytes(3000)
rk_randomseed, rk_random = mtrand + 0x52f20, mtrand + 0x52650
call(rk_randomseed, (state,))
print(call(rk_random, (state,)))
"""
PROBE = """
    command: [./launcher.exe]
    inputs: [launcher.exe, python.exe, python35.dll, python35.zip, script.py,
             _ctypes.pyd, kiwisolver.pyd, mtrand.pyd]
    timeout: 400
    target: {binary: launcher.exe, address_files: addresses.json}
    hooks:
      launcher: {at: "function_*", fields: {result: ret}}
      add: {at: kiwisolver.pyd!0x1000eb80, fields: {solver: this, constraint: u32(arg0), result: ret}}
      search: kiwisolver.pyd!0x100096d0
      search_to_add: {at: kiwisolver.pyd!0x100096d0, within: add}
      rk.seed: {pin: {field: seed, value: 5489}}
      allocate: {at: "msvcr100.dll!??2@YAPAXI@Z", within: add}
    generators:
      rk:
        algorithm: mt19937
        object: arg0
        state: 0
        index: 0x9c0
        seed: {at: mtrand.pyd!0x100525c0, value: arg0, object: arg1}
        draws: {random: {at: mtrand.pyd!0x10052650, words: 1, result: ret}}
        regions: {adding: kiwisolver.pyd!0x1000eb80}"""
FIRST_WORD_OF_5489 = 3499211612
TAKEN_ADDRESS = 0x7FFD0000
"""The system's shared page is in the way of an executable here. Wine rebases one only if it must."""


def lay_python(packages):
    """Put Python here with as much of its library as it starts with, and two modules that were built for 3.4."""
    python, library = packages / "python", packages / "python" / "Lib"
    for name in ("python.exe", "python35.dll", "DLLs/_ctypes.pyd"):
        shutil.copy(python / name, ".")
    with zipfile.ZipFile("python35.zip", "w") as archive:
        modules = [library / f"{name}.py" for name in ("abc", "codecs", "io", "_weakrefset")]
        for path in [*modules, *library.glob("encodings/*.py")]:
            archive.write(path, path.relative_to(library))
    for name in ("kiwisolver.pyd", "numpy/random/mtrand.pyd"):
        module = packages / "site" / name
        Path(module.name).write_bytes(module.read_bytes().replace(b"python34.dll", b"python35.dll"))


def linked_at(base, original):
    """Return a 32-bit executable as it would be if it had been linked for another address."""
    binary, image = lief.PE.parse(original), bytearray(original)
    for block in binary.relocations:
        for entry in block.entries:
            if entry.type == entry.BASE_TYPES.HIGHLOW:
                offset = binary.rva_to_offset(block.virtual_address + entry.position)
                (address,) = struct.unpack_from("<I", image, offset)
                struct.pack_into("<I", image, offset, address - binary.imagebase + base)
    struct.pack_into("<I", image, binary.dos_header.addressof_new_exeheader + 52, base)
    return bytes(image)


def lay_launcher(packages):
    """Put distlib's launcher here. It runs the command that stands between its code and an archive."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as unused:
        unused.writestr("__main__.py", "")
    code = linked_at(TAKEN_ADDRESS, (packages / "site" / "distlib" / "t32.exe").read_bytes())
    Path("launcher.exe").write_bytes(code + b"#!python.exe -S -E script.py\n" + archive.getvalue())


def functions_by_prologue(path):
    """Return the addresses of the called functions that start with a hot-patch prologue, and with an SEH one."""
    binary = lief.PE.parse(path.read_bytes())
    text = binary.get_section(".text")
    code, start = bytes(text.content), binary.imagebase + text.virtual_address
    calls = [at for at, opcode in enumerate(code) if opcode == 0xE8]
    called = {at + 5 + int.from_bytes(code[at + 1 : at + 5], "little", signed=True) for at in calls}
    prologues = {start + at: code[at : at + 8] for at in sorted(called) if 0 <= at < len(code) - 8}
    # These are `mov edi, edi`, and `push SIZE; push TABLE; call __SEH_prolog4`.
    hot_patch = [address for address, first in prologues.items() if first.startswith(b"\x8b\xff")]
    seh = [
        address
        for address, first in prologues.items()
        if (first[0], first[2], first[7]) == (0x6A, 0x68, 0xE8)
    ]
    return hot_patch, seh


@pytest.mark.windows
def test_a_rebased_launcher_a_method_that_throws_and_a_pinned_generator_work_under_hooks(lab, windows_guest):
    packages = fetched()
    lay_python(packages)
    lay_launcher(packages)
    lab.write("script.py", SCRIPT)
    hot_patch, seh = functions_by_prologue(Path("launcher.exe"))
    addresses = {f"function_hot_{address:x}": hex(address) for address in hot_patch}
    addresses |= {f"function_seh_{address:x}": hex(address) for address in seh}
    lab.write("addresses.json", json.dumps(addresses))

    result = twinrun.run(lab.probe(PROBE), arm="pin", guest=windows_guest)

    def events(*hooks):
        return list(twinrun.events(result.capture, hooks))

    assert result.faults == []
    assert result.capture.output("stdout").read_text().split() == ["duplicate", str(FIRST_WORD_OF_5489)]
    assert [event.fields["observed"] for event in events("rk.seed")] == [1]
    assert events("rk.random")[0].fields["result"] == FIRST_WORD_OF_5489

    ledger = twinrun.ledger(result.capture)
    (account,), (region,) = ledger.accounts, ledger.regions
    assert ledger.balanced
    assert (account.seed, account.words, account.position, account.remainder) == (5489, 701, 701, 0)
    assert account.state_check == "untwisted"
    # Had the exception left the region open, the draws after it would count as its cost.
    assert (region.calls, region.words) == (3, 0)

    added = events("add")
    assert [event.fields["result"] == Gap("left without returning") for event in added] == [
        False,
        True,
        False,
    ]
    assert len({(event.caller, event.fields["solver"], event.fields["constraint"]) for event in added}) == 1
    # Removing the constraint searches too, just after the throw.
    assert 3 <= len(events("search_to_add")) < len(events("search"))
    # This is `operator new`, in a C library that came only as a dependency of kiwisolver.
    assert {event.caller.partition("+")[0] for event in events("allocate")} == {"kiwisolver.pyd"}

    launcher = read_notes(result.capture).space_in("launcher.exe")
    assert launcher.main.base != launcher.linked_base == TAKEN_ADDRESS
    launched = events("launcher")
    assert {event.fields["function"].split("_")[1] for event in launched} == {"hot", "seh"}
    assert Gap("left without returning") not in [event.fields["result"] for event in launched]
    assert all(event.caller.startswith("launcher.exe+") for event in launched)


def test_scan_finds_where_the_real_generator_is_seeded_and_twisted(lab):
    lab.write("addresses.json", json.dumps({"rk_seed": "0x100525c0", "rk_random": "0x10052650"}))
    mtrand = fetched() / "site/numpy/random/mtrand.pyd"
    found = lab.json("scan", mtrand, "0x6c078965", "0x9908b0df", "--addresses", "addresses.json")
    assert [(hit["place"], hit["function"], hit["instruction"]) for hit in found["hits"][:2]] == [
        ("mtrand.pyd+0x525d7", "rk_seed+0x17", "imul edi, edi, 0x6c078965"),
        ("mtrand.pyd+0x52680", "rk_random+0x30", "and esi, 0x9908b0df"),
    ]


@pytest.mark.windows
@pytest.mark.long
@pytest.mark.timeout(3600)
def test_a_hunt_finds_where_the_real_generator_seeds_itself(lab, windows_guest):
    lay_python(fetched())
    lab.write("script.py", UNSEEDED_SCRIPT)
    probe = lab.probe("""
        command: [./python.exe, -S, -E, script.py]
        inputs: [python.exe, python35.dll, python35.zip, script.py, _ctypes.pyd, mtrand.pyd]
        timeout: 400""")

    result = twinrun.hunt(probe, runs=2, guest=windows_guest)

    assert result.verdict == "reproducible-when-pinned", result
    assert [(found.function, found.caller) for found in result.inputs + result.latent] == [
        ("CryptGenRandom", "mtrand.pyd+0x52f59")
    ]
