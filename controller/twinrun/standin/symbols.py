"""Finds the stand-in's addresses as a disassembler shows them, which is what the user has for the real game."""

import math
import struct
from collections.abc import Iterator
from pathlib import Path

import capstone  # type: ignore[import-untyped]
import lief

NAMES = (
    "Application_Initialize",
    "Integrity_Checksum",
    "RNG_Chance",
    "RNG_NextFloat",
    "RNG_NextInt",
    "RNG_NextUInt",
    "RNG_Seed",
    "ResearchProducer_Fallback",
    "ResearchProducer_Scripted",
    "ResearchProducer_Xeno",
    "StrategyApp_EndTurn",
    "StrategyApp_LoadGame",
    "StrategyApp_OnMessage",
    "StrategyApp_QuitToMenu",
    "StrategyApp_RunAI",
    "StrategyClient_Construct",
    "StrategyClient_PlanTurn",
    "StrategySim_ApplyTurnCommandBatch",
    "StrategySim_BeginProcessTurn",
    "TryResearchCandidate",
    "cl_SetResearchTarget",
    "g_GlobalRNG",
    "Population_vtable",
)

_S_PUB32 = 0x110E
_DBI_STREAM = 3
_LONGEST_CONSTRUCTOR = 256


def read_addresses(executable: Path) -> dict[str, int]:
    """Return the addresses by name. A Windows build exports nothing, so its names come from the PDB beside it."""
    binary = lief.parse(executable)
    if isinstance(binary, lief.PE.Binary):
        starts = [binary.imagebase + section.virtual_address for section in binary.sections]
        publics = _publics(executable.with_suffix(".pdb").read_bytes())
        found = {name[1:]: starts[section - 1] + offset for name, section, offset in publics}
    else:
        assert isinstance(binary, lief.ELF.Binary)
        found = {str(symbol.name): symbol.value for symbol in binary.dynamic_symbols}
    call, after = _find_call(binary, found["StrategyClient_Construct"], found["RNG_Seed"])
    return {name: found[name] for name in NAMES} | {
        "StrategyClient_SeedCall": call,
        "StrategyClient_SeedReturn": after,
    }


def _find_call(binary: lief.Binary, caller: int, callee: int) -> tuple[int, int]:
    """Return the address of the first call from `caller` to `callee`, and the address that it returns to."""
    machines = lief.Header.ARCHITECTURES
    architecture, mode = {
        machines.X86: (capstone.CS_ARCH_X86, capstone.CS_MODE_32),
        machines.X86_64: (capstone.CS_ARCH_X86, capstone.CS_MODE_64),
        machines.ARM64: (capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM),
    }[binary.abstract.header.architecture]
    code = bytes(binary.get_content_from_virtual_address(caller, _LONGEST_CONSTRUCTOR))
    return next(
        (address, address + size)
        for address, size, mnemonic, operand in capstone.Cs(architecture, mode).disasm_lite(code, caller)
        if mnemonic in ("call", "bl") and operand.lstrip("#") == hex(callee)
    )


def _streams(pdb: bytes) -> list[bytes]:
    """Return the streams of a PDB. Each is scattered over blocks, and so is the directory that lists those blocks."""
    block, _, _, directory_size, _, directory_map = struct.unpack_from("<6I", pdb, 32)

    def gather(table: bytes, at: int, size: int) -> tuple[bytes, int]:
        """Join the blocks whose numbers are listed at `at`. Return their `size` bytes, and where that list ends."""
        numbers = struct.unpack_from(f"<{math.ceil(size / block)}I", table, at)
        return b"".join(pdb[n * block : (n + 1) * block] for n in numbers)[:size], at + 4 * len(numbers)

    directory, _ = gather(pdb, directory_map * block, directory_size)
    (count,) = struct.unpack_from("<I", directory)
    streams, at = [], 4 + 4 * count
    for size in struct.unpack_from(f"<{count}i", directory, 4):
        stream, at = gather(directory, at, max(size, 0))
        streams.append(stream)
    return streams


def _publics(pdb: bytes) -> Iterator[tuple[str, int, int]]:
    """Yield each public symbol's name, with its leading underscore, and its section and offset."""
    streams = _streams(pdb)
    records = streams[struct.unpack_from("<H", streams[_DBI_STREAM], 20)[0]]
    at = 0
    while at < len(records):
        length, kind = struct.unpack_from("<HH", records, at)
        if kind == _S_PUB32:
            offset, section = struct.unpack_from("<IH", records, at + 8)
            yield records[at + 14 : records.index(0, at + 14)].decode(), section, offset
        at += 2 + length
