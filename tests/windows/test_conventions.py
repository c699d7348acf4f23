"""Hooks, pins, actions and watchpoints in Windows programs. Each process is slow here, so it shows a lot."""

import shutil
from pathlib import Path

import lief
import pytest

import twinrun
from support.programs import compiled

pytestmark = [pytest.mark.windows, pytest.mark.timeout(900)]

SOURCE = (Path(__file__).with_name("programs") / "conventions.c").read_text()
PROBE = """
    command: [./program.exe]
    inputs: [program.exe, late.dll]
    timeout: 120
    target: {address_files: addresses.json}
    hooks:
      plain: {at: plain, fields: {a: arg0, d: arg3, e: arg4, f: arg5, sum: ret}, pin: {field: f, value: 106}}
      standard: {at: standard, convention: stdcall, fields: {b: arg1, product: ret}, pin: {field: product, value: 9}}
      method:
        at: {callee: method_call}
        fields: {object: u32(this), a: arg0, b: arg1, sum: ret}
        pin: {field: a, caller: method_return, value: 40}
      fast: {at: fast, convention: fastcall, fields: {a: arg0, b: arg1, c: arg2}, pin: {field: b, value: 7}}
      wide: {at: wide, fields: {value: arg0 as u64, next: ret as u64}, pin: {field: next, value: 0xa0000000b}}
      fill: {at: fill, fields: {to: {bytes: arg0, size: arg1, when: exit}}, pin: {field: to, value: 6162}}
      start: {at: start, call: {function: set, this: state, args: [42]}}
      end: end
      write: {at: watched, watchpoint: {from: start, until: end}}
      late: {at: late.dll!ADDRESS, fields: {value: arg0}, pin: {field: value, value: 88}}"""


def disassembled(path):
    """The exports without their decoration, and the call of `method`, as a disassembler shows them."""
    binary = lief.PE.parse(path.read_bytes())
    exports = {each.name.strip("_@").partition("@")[0]: each.address for each in binary.get_export().entries}
    text = binary.get_section(".text")
    code, start = bytes(text.content), text.virtual_address
    (call,) = (
        start + at
        for at, opcode in enumerate(code)
        if opcode == 0xE8
        and start + at + 5 + int.from_bytes(code[at + 1 : at + 5], "little", signed=True) == exports["method"]
    )
    return binary.imagebase, exports | {"method_call": call, "method_return": call + 5}


@pytest.mark.parametrize("target", ["windows-x86", "windows-x86_64"])
def test_every_convention_is_read_and_pinned_at_the_disassemblers_addresses(lab, windows_guest, target):
    shutil.copy(compiled(SOURCE, target=target), "program.exe")
    base, rvas = disassembled(Path("program.exe"))
    # Linked where the program already is, the DLL has to be rebased.
    shutil.copy(
        compiled(SOURCE, "-shared", "-DLIBRARY", f"-Wl,--image-base,{base:#x}", target=target), "late.dll"
    )
    library = lief.PE.parse(Path("late.dll").read_bytes())
    assert library.imagebase == base
    (late,) = (base + each.address for each in library.get_export().entries if each.name == "late")
    lab.write("addresses.json", str({name: hex(base + rva) for name, rva in rvas.items()}).replace("'", '"'))
    result = twinrun.run(lab.probe(PROBE.replace("ADDRESS", hex(late))), arm="pin", guest=windows_guest)

    assert result.faults == []
    assert result.capture.output("stdout").read_text() == "121 9 1043 173 a0000000b abab 42 88"
    events = list(twinrun.events(result.capture))
    assert (
        " ".join(each.hook for each in events) == "start write end plain standard method fast wide fill late"
    )
    seen = {each.hook: each.fields for each in events}
    wanted = {
        "plain": {"a": 1, "d": 4, "e": 5, "observed": 6, "sum": 121},
        "standard": {"b": 7, "observed": 42},
        "method": {"object": 1000, "observed": 20, "b": 3, "sum": 1043},
        "fast": {"a": 1, "observed": 2, "c": 3},
        "wide": {"value": 0x500000006, "observed": 0x500000007},
        "write": {"value": 2},
        "late": {"observed": 8},
    }
    assert {hook: {name: seen[hook][name] for name in fields} for hook, fields in wanted.items()} == wanted
    assert events[5].caller == f"program.exe+{rvas['method_return']:#x}"
    assert rvas["writer"] < int(seen["write"]["instruction"].removeprefix("program.exe+"), 16) < rvas["end"]


def test_hooks_and_walks_are_exact_in_single_precision_and_leave_the_x87_unit_as_it_was(lab, windows_guest):
    source = (Path(__file__).with_name("programs") / "single_precision.c").read_text()
    binary = lief.PE.parse(compiled(source, target="windows-x86").read_bytes())
    binary.header.add_characteristic(lief.PE.Header.CHARACTERISTICS.LARGE_ADDRESS_AWARE)
    binary.write("program.exe")
    probe = """
        command: [./program.exe]
        inputs: [program.exe]
        timeout: 120
        hooks:
          third:
            at: third
            fields:
              times: arg1
              words: {type: u32, walk: {start: arg0, compiler: 2012, container: vector, size: 4}}
              nodes: {type: u32, when: exit, walk: {start: arg0+12, compiler: 2012, container: list, size: 4}}
            pin: {field: times, value: 2}"""
    result = twinrun.run(lab.probe(probe), arm="pin", guest=windows_guest)
    assert result.faults == []
    assert result.capture.output("stdout").read_text() == "0.666666687 0.333333343267 7f"
    (event,) = twinrun.events(result.capture)
    assert (event.fields["words"]["value"], event.fields["nodes"]["value"]) == ([7, 8, 9], [10, 20])
