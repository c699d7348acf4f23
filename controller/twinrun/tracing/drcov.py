"""Writes the blocks that a run went through as drcov, which plugins of Ghidra, IDA and Binary Ninja show as coverage."""

import struct

from twinrun.tracing.code import Code

_BLOCK = struct.Struct("<IHH")
"""A block's RVA, its size, and the number of its module."""


def drcov(code: Code) -> bytes:
    lines = [
        "DRCOV VERSION: 2",
        "DRCOV FLAVOR: twinrun",
        f"Module Table: version 2, count {len(code.modules)}",
        "Columns: id, base, end, entry, checksum, timestamp, path",
    ]
    for number, module in enumerate(code.modules):
        base = int(module.base, 16)
        name = " ".join(module.name.split())
        lines.append(
            f"{number:3}, {base:#018x}, {base + module.size:#018x}, {0:#018x}, {0:#010x}, {0:#010x}, {name}"
        )
    lines.append(f"BB Table: {len(code.blocks)} bbs\n")
    blocks = []
    for offset, content in sorted(code.blocks.items()):
        module = code.module_of(offset)
        blocks.append(
            _BLOCK.pack(offset - module.offset, min(len(content), 0xFFFF), code.modules.index(module))
        )
    return "\n".join(lines).encode() + b"".join(blocks)
