"""Decodes a program's instructions into what a trace needs to know of them, which is the same on every processor.

A location is where an instruction keeps a value. It is a register by its widest name, `flags`, or memory by the text
of its operand.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import capstone  # type: ignore[import-untyped]

FLAGS = "flags"
Flow = Literal["next", "branch", "jump", "call", "return"]


@dataclass(frozen=True)
class Instruction:
    offset: int
    """Where it is in the program's own code."""
    size: int
    mnemonic: str
    operands: str
    flow: Flow = "next"
    target: int | None = None
    """The offset to which a direct branch, jump or call goes."""
    reads: Mapping[str, int] = field(default_factory=dict)
    """How many bytes it reads of each location."""
    writes: frozenset[str] = frozenset()

    @property
    def end(self) -> int:
        return self.offset + self.size


def decode(architecture: str, code: bytes, offset: int) -> list[Instruction]:
    """Return the instructions of a block. `architecture` is as Frida spells it."""
    if architecture == "arm64":
        return [_arm64(*parts) for parts in _DECODERS[architecture].disasm_lite(code, offset)]
    return [
        _x86(found, is_wide=architecture == "x64") for found in _DECODERS[architecture].disasm(code, offset)
    ]


_DECODERS = {
    "arm64": capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM),
    "x64": capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64),
    "ia32": capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_32),
}
_DECODERS["x64"].detail = _DECODERS["ia32"].detail = True
_TARGET = re.compile(r"(?:^|#)(0x[0-9a-f]+|\d+)$")
_MEMORY = re.compile(r"\[.*\]")


def _target(flow: Flow, operands: str) -> int | None:
    found = _TARGET.search(operands) if flow in ("branch", "jump", "call") else None
    return int(found[1], 0) if found else None


_ARM64_REGISTER = re.compile(r"\b([wxbhsdqv])(\d+)\b")
_ARM64_SIZES = {"b": 1, "h": 2, "w": 4, "s": 4}
_ARM64_FLOWS: list[tuple[str, Flow]] = [
    ("ret.*", "return"),
    ("bl|blr.*", "call"),
    ("b|br|bra.*", "jump"),
    (r"b\..*|[ct]bn?z", "branch"),
]
_ARM64_COMPARES = re.compile(r"c?cm[pn]|tst|fc?cmpe?")
_ARM64_SETS_FLAGS = re.compile(r"(add|sub|and|bic|neg|adc|sbc)s")
_ARM64_READS_FLAGS = re.compile(r"b\..*|f?cs(el|inc|inv|neg|etm?)|c(inc|inv|neg)|f?ccm.*|adcs?|sbcs?")
_ARM64_KEEPS_PART = re.compile(r"movk|bf.*|f?ml[as]|bsl|bi[tf]")


def _arm64(offset: int, size: int, mnemonic: str, operands: str) -> Instruction:
    """Capstone 5 is wrong about what some arm64 instructions write, so this goes by their text."""
    flow: Flow = next((flow for pattern, flow in _ARM64_FLOWS if re.fullmatch(pattern, mnemonic)), "next")
    registers = [
        (f"{'x' if letter in 'wx' else 'v'}{number}", _ARM64_SIZES.get(letter, 8))
        for letter, number in _ARM64_REGISTER.findall(operands)
    ]
    is_store, compares = mnemonic.startswith("st"), _ARM64_COMPARES.fullmatch(mnemonic)
    written = 2 if mnemonic.startswith("ldp") else 1
    if is_store or compares or flow != "next" or not _ARM64_REGISTER.match(operands.lstrip("{ ")):
        written = 0
    writes = {name for name, _ in registers[:written]}
    reads = dict(registers if _ARM64_KEEPS_PART.fullmatch(mnemonic) else registers[written:])
    if memory := _MEMORY.search(operands):
        if is_store:
            writes.add(memory[0])
        else:
            reads[memory[0]] = 8
    if compares or _ARM64_SETS_FLAGS.fullmatch(mnemonic):
        writes.add(FLAGS)
    if _ARM64_READS_FLAGS.fullmatch(mnemonic):
        reads[FLAGS] = 1
    return Instruction(
        offset, size, mnemonic, operands, flow, _target(flow, operands), reads, frozenset(writes)
    )


_X86_REGISTERS = [
    (r"([abcd])l", "{}x", 1),
    (r"([abcd])[hx]", "{}x", 2),
    (r"(si|di|bp|sp)l", "{}", 1),
    (r"(si|di|bp|sp)", "{}", 2),
    (r"e(..)", "{}", 4),
    (r"r(\d+)b", "{}", 1),
    (r"r(\d+)w", "{}", 2),
    (r"r(\d+)d", "{}", 4),
    (r"r(\d+|..)", "{}", 8),
]
"""Each spelling of a general register, with its name after the prefix `e` or `r`, and its size."""
_X86_ZEROES = re.compile(r"v?(xor|sub|sbb|pxor|xorp[sd])")


def _x86_location(register: str, *, is_wide: bool) -> tuple[str, int]:
    if register.endswith(FLAGS):
        return FLAGS, 1
    if register[1:3] == "mm":
        return f"v{register[3:]}", 8
    for pattern, name, size in _X86_REGISTERS:
        if found := re.fullmatch(pattern, register):
            return ("r" if is_wide else "e") + name.format(found[1]), size
    return register, 8


def _x86(found: capstone.CsInsn, *, is_wide: bool) -> Instruction:
    mnemonic, operands = found.mnemonic.rpartition(" ")[2], found.op_str
    flow: Flow = "next"
    if mnemonic == "call":
        flow = "call"
    elif mnemonic == "jmp":
        flow = "jump"
    elif mnemonic.startswith("ret"):
        flow = "return"
    elif mnemonic.startswith(("j", "loop")):
        flow = "branch"
    read, written = (
        dict(_x86_location(found.reg_name(number), is_wide=is_wide) for number in numbers)
        for numbers in found.regs_access()
    )
    if mnemonic.endswith("ss"):
        read = {name: 4 if name.startswith("v") else size for name, size in read.items()}
    if _X86_ZEROES.fullmatch(mnemonic) and len(set(operands.split(", "))) == 1:
        read = {FLAGS: 1} if mnemonic == "sbb" else {}
    if mnemonic.startswith(("set", "cmov")):
        read[FLAGS] = 1
    memory = _MEMORY.search(operands)
    for number, operand in enumerate(found.operands):
        if memory and operand.type == capstone.x86.X86_OP_MEM and mnemonic not in ("lea", "nop"):
            is_store = number == 0 and mnemonic.startswith(("mov", "vmov", "fst", "fist", "set", "pop"))
            if not is_store:
                read[memory[0]] = min(operand.size, 8)
            if is_store or (operand.access & capstone.CS_AC_WRITE and mnemonic != "test"):
                written[memory[0]] = operand.size
    target = _target(flow, operands)
    return Instruction(found.address, found.size, mnemonic, operands, flow, target, read, frozenset(written))
