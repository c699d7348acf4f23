"""The blocks that a traced run went through, from the copy of their bytes that its capture has."""

import struct
from collections.abc import Sequence
from functools import cache, cached_property

from twinrun.captures.note_kinds import TracedNote
from twinrun.tracing.instructions import Instruction, decode

_BLOCK_HEADER = struct.Struct("<2I")
_X86_CALL = b"\xe8"


class Code:
    """The program's own code, as far as it ran. An offset in it counts through its modules, one after another."""

    def __init__(self, described: bytes, modules: Sequence[TracedNote], architecture: str) -> None:
        self.modules = sorted(
            {module.offset: module for module in modules}.values(), key=lambda each: each.offset
        )
        self.architecture = architecture
        self.is_windows = any(module.system == "windows" for module in modules)
        self.blocks: dict[int, bytes] = {}
        """The bytes of each block, by its offset."""
        at = 0
        while at + _BLOCK_HEADER.size <= len(described):
            offset, size = _BLOCK_HEADER.unpack_from(described, at)
            at += _BLOCK_HEADER.size + size
            self.blocks[offset] = max(self.blocks.get(offset, b""), described[at - size : at], key=len)
        self.instructions = cache(self._instructions)

    def _instructions(self, offset: int) -> list[Instruction]:
        """Return a block's instructions. One that was recorded in several parts is put together again."""
        found: list[Instruction] = []
        while part := decode(self.architecture, self.blocks.get(offset, b""), offset):
            found += part
            if part[-1].flow != "next":
                break
            offset = part[-1].end
        return found

    @cached_property
    def call_targets(self) -> set[int]:
        """The offsets that some block calls directly, and at which a function therefore starts."""
        targets = set()
        for offset, content in self.blocks.items():
            # Decoding every block would be slow, and on x86 a direct call is easily known. Elsewhere tables exist.
            if self.architecture != "arm64" and content[-5:-4] == _X86_CALL:
                targets.add(offset + len(content) + int.from_bytes(content[-4:], "little", signed=True))
        return targets & self.blocks.keys()

    def holds(self, offset: int) -> bool:
        return any(0 <= offset - module.offset < module.size for module in self.modules)

    def module_of(self, offset: int) -> TracedNote:
        return next(module for module in reversed(self.modules) if module.offset <= offset)

    def place(self, offset: int) -> str:
        """Return an offset as `module+0xRVA`."""
        module = self.module_of(offset)
        return f"{module.name}+{offset - module.offset:#x}"
