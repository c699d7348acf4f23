"""Writes saves from the format's description, sharing no code with the reader."""

import gzip
import random
import struct


class Int64(int):
    """An integer that is written in eight bytes."""


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _counted(text: str) -> bytes:
    return struct.pack("<I", len(text)) + text.encode("cp1252")


def encode(items: list[tuple[str, object]]) -> bytes:
    """Items are (name, value); a list as the value makes a frame."""
    parts = []
    for name, value in items:
        if isinstance(value, list):
            parts += [_padded(_counted(name)), b"\xef\xbe\xef\xbe", encode(value), b"\x10\x41\x10\x41"]
            continue
        if isinstance(value, str):
            value = _counted(value)
        if not isinstance(value, bytes):
            value = struct.pack({bool: "<?", int: "<i", Int64: "<q", float: "<f"}[type(value)], value)
        parts.append(_padded(_counted(name) + value))
    return b"".join(parts)


def pack(items: list[tuple[str, object]], level: int = 6) -> bytes:
    return gzip.compress(encode(items), level, mtime=0)


def game(*, mod_count=24, pick="IND_Waldo", password="hunter2secret", players=(16, 32, 496, 512), extra=()):
    sim = [("ModCount", mod_count), ("RNG", [("State", random.Random(0).randbytes(2500))])]
    for player in players:
        research = [("ResRate", 0.25), ("ResTNm", pick if player == 512 else "DRV_PlsFiss"), ("Human", False)]
        sim += [("PlayerID", player), ("Player", research)]
    slots = [("Slot", [("Name", "Zoë"), ("Pwd", password), ("Team", 1)])]
    return [("Summary", [("GameName", "Test"), ("Turn", 2), *slots]), ("Sim", [*sim, *extra])]


def systems(count: int, leaves: int) -> list[tuple[str, object]]:
    """`count` ids, each followed by a frame, with `leaves` leaves for each in all."""
    draw = random.Random(1)
    kinds = [
        lambda: draw.randrange(1000),
        lambda: draw.randrange(4000) / 8,
        lambda: draw.random() < 0.5,
        lambda: f"Star {draw.randrange(5000)}",
        lambda: Int64(draw.randrange(1 << 20)),
    ]
    items: list[tuple[str, object]] = []
    for number in range(count):
        fields = [(f"Quality{'x' * (k % 4)}{k}", kinds[k % 5]()) for k in range(leaves - 1)]
        items += [("SysID", 16 * number), ("Sys", fields)]
    return items
