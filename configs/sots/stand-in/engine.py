"""A small engine for the stand-in, written from docs/stand-in.md. It loads a save and plays one turn.

It shows what `twinrun match` needs of an engine: it takes the original's seeds, writes the same files, and lists its
draws and commands in a trace. Nothing here is a fact about the real game.
"""

import argparse
import gzip
import json
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HUMAN = 16
WORDS = 624
TECHS = {"IND_Waldo": 144, "DRV_PlsFiss": 90, "XNC_TrnsMorr2": 288, "BIO_GnMod": 906}
TECHS |= {f"XNC_StandIn{number}": 900 + number for number in range(1, 6)}
SCRIPTED = {32: "IND_Waldo", 496: "DRV_PlsFiss"}
XENO = ["XNC_TrnsMorr2", *(f"XNC_StandIn{number}" for number in range(1, 6)), None]
BEGIN, END = struct.pack("<I", 0xBEEFBEEF), struct.pack("<I", 0x41104110)
FRAMES = {"Summary", "Slot", "Sim", "RNG", "Hives", "Player", "Rates", "Route"}
TEXTS = {"GameName", "Pwd", "PlryName", "ResTNm", "Design"}

events: list[dict[str, Any]] = []


def trace(hook: str, **fields: Any) -> None:
    events.append({"hook": hook, **fields})


class Generator:
    """MT19937. Each draw names the place in this engine that wanted it."""

    def __init__(self, state: list[int], left: int) -> None:
        self.state, self.left = state, left

    @classmethod
    def seeded(cls, seed: int) -> "Generator":
        state = [seed]
        for index in range(1, WORDS):
            state.append((0x6C078965 * (state[-1] ^ state[-1] >> 30) + index) & 0xFFFFFFFF)
        return cls(state, left=0)

    def word(self) -> int:
        state = self.state
        if not self.left:
            for index in range(WORDS):
                joined = state[index] & 0x80000000 | state[(index + 1) % WORDS] & 0x7FFFFFFF
                state[index] = state[(index + 397) % WORDS] ^ joined >> 1 ^ (0x9908B0DF if joined & 1 else 0)
            self.left = WORDS
        word = state[WORDS - self.left]
        self.left -= 1
        word ^= word >> 11
        word ^= word << 7 & 0x9D2C5680
        word ^= word << 15 & 0xEFC60000
        return word ^ word >> 18

    def next_uint(self, site: str) -> int:
        result = self.word()
        trace("RNG.NextUInt", site=site, result=result)
        return result

    def next_int(self, bound: int, site: str) -> int:
        mask = (1 << (bound - 1).bit_length()) - 1
        result = self.word() & mask
        while result >= bound:
            result = self.word() & mask
        trace("RNG.NextInt", site=site, bound=bound, result=result)
        return result

    def next_float(self, site: str) -> float:
        trace("RNG.NextFloat", site=site)
        return (self.word() >> 8) / (1 << 24)

    def chance(self, probability: float, site: str) -> bool:
        trace("RNG.Chance", site=site)
        return (self.word() >> 8) / (1 << 24) < probability


@dataclass
class Item:
    """A leaf with its bytes, or a frame with its items."""

    name: str
    value: bytes = b""
    items: "list[Item] | None" = None

    def __getitem__(self, name: str) -> "Item":
        return self.all(name)[0]

    def all(self, name: str) -> "list[Item]":
        return [item for item in self.items or [] if item.name == name]

    @property
    def number(self) -> int:
        return int.from_bytes(self.value, "little")

    @number.setter
    def number(self, number: int) -> None:
        self.value = struct.pack("<I", number)

    def set_text(self, text: str) -> None:
        self.value = struct.pack("<I", len(text)) + text.encode("cp1252")

    def encoded(self) -> bytes:
        head = struct.pack("<I", len(self.name)) + self.name.encode() + self.value
        head += bytes(-len(head) % 4)
        if self.items is None:
            return head
        return head + BEGIN + b"".join(item.encoded() for item in self.items) + END


def read_items(content: bytes, at: int, frame: str) -> tuple[list[Item], int]:
    """Read the items from `at` to the end of their frame, and return them with the offset that follows it."""
    items = []
    while at < len(content) and content[at : at + 4] != END:
        start = at + 4 + struct.unpack_from("<I", content, at)[0]
        name = content[at + 4 : start].decode()
        if name in FRAMES:
            inner, at = read_items(content, start + -start % 4 + len(BEGIN), name)
            items.append(Item(name, items=inner))
            continue
        if name in TEXTS:
            size = 4 + struct.unpack_from("<I", content, start)[0]
        elif frame == "RNG":
            size = 4 * WORDS + 4
        else:
            size = 1 if name == "IsHuman" else 4
        items.append(Item(name, content[start : start + size]))
        at = start + size + -(start + size) % 4
    return items, at + len(END)


def write_save(save: Item, path: Path) -> None:
    save["Summary"]["Checksum"].number = zlib.crc32(save["Sim"].encoded())
    content = save["Summary"].encoded() + save["Sim"].encoded()
    header = bytes([0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 0xFF])
    block = struct.pack("<BHH", 1, len(content), len(content) ^ 0xFFFF) + content
    path.write_bytes(header + block + struct.pack("<II", zlib.crc32(content), len(content)))


def pick_research(net_id: int, player: Item, generator: Generator) -> int:
    name = SCRIPTED.get(net_id)
    if name is None:
        player["ResRoll"].number = generator.next_uint("research roll")
        name = XENO[generator.next_int(len(XENO), "xeno pick")] or "BIO_GnMod"
    trace("SetResearchTarget", name=name, tech=TECHS[name])
    return TECHS[name]


def plan_turn(net_id: int, turn: int, player: Item, generator: Generator) -> dict[str, Any]:
    """Return an AI player's block of commands. Its keys are the names that ../layouts.yaml gives them."""
    generator.next_float("mood")
    generator.chance(0.5, "whim")
    block: dict[str, Any] = {"player": net_id, "rate": True, "target": not player["ResTID"].number}
    if block["target"]:
        block["tech"] = pick_research(net_id, player, generator)
    if net_id == 32:
        block["list3"] = [{"word0": 800 + turn, "word1": 2, "word2": 600, "word3": 3}]
    if net_id == 32 and turn == 1:
        block["list1"] = [{}]
    if net_id == 32 and turn > 1:
        block["list8"] = [{"word0": 700, "route": [3, 7, 12]}]
        block["list10"] = [{"word0": 700, "word1": 3, "items": [41, 42]}]
        block["list14"] = [{"word0": 700, "word1": 2, "byte8": 1}, {"word0": 701, "word1": 5, "byte8": 0}]
    if net_id == 496:
        rates = struct.pack("<I7f", 5, 0.5, 0.25, 0.125, 0.125, 0, 1, 0.75)
        block["list5"] = [{"rates_memory_order_u32": struct.unpack("<8I", rates)}]
        block["list23"] = [{"word0": 5, "body": [{"words": [1000 * turn, 1, 2, 3, 4]}]}]
    return block


def apply_block(block: dict[str, Any], player: Item) -> int:
    """Carry out one player's commands, and return what they add to ModCount."""
    player["ResRate"].value = struct.pack("<f", 0.25)
    if block["target"]:
        player["ResTID"].number = block["tech"]
        player["ResTNm"].set_text(next(name for name, tech in TECHS.items() if tech == block["tech"]))
    if "list1" in block:
        player["Design"].set_text("Stand-in Armoured Explorer")
    player["Ships"].number += sum(build["word1"] for build in block.get("list3", []))
    player["Cargo"].number += sum(element["items"][0] for element in block.get("list10", []))
    player["Tasks"].number += sum(task["word1"] + task["byte8"] for task in block.get("list14", []))
    player["People"].number += sum(element["body"][0]["words"][0] for element in block.get("list23", []))
    for element in block.get("list5", []):
        for leaf, bits in zip(player["Rates"].all("."), element["rates_memory_order_u32"][1:], strict=True):
            leaf.number = bits
    for move in block.get("list8", []):
        for leaf, hop in zip(player["Route"].all("."), move["route"], strict=True):
            leaf.number = hop
    return 1 + int(block["target"]) + sum(len(block.get(f"list{number}", [])) for number in range(1, 17))


def place_hives(sim: Item) -> None:
    *state, left = struct.unpack(f"<{WORDS + 1}I", sim["RNG"]["."].value)
    generator = Generator(state, left)
    for hive, position in zip(sim["Hives"].all("."), (192, 211), strict=True):
        while WORDS - generator.left < position:
            generator.next_float("before a hive")
        hive.number = generator.next_int(10, "hive")
    sim["RNG"]["."].value = struct.pack(f"<{WORDS + 1}I", *generator.state, generator.left)


def load(path: Path, seeds: dict[int, int]) -> Item:
    save = Item("", items=read_items(gzip.decompress(path.read_bytes()), 0, "")[0])
    for net_id, seed in seeds.items():
        # The original draws this seed from its global generator, whose state the engine is not given.
        trace("RNG.NextUInt", site="client seed")
        trace("RunAI", net_id=net_id, used=seed)
    trace("ApplyTurnCommandBatch", batch=[{"player": HUMAN, "rate": True, "target": False}])
    return save


def play_turn(save: Item, seeds: dict[int, int]) -> None:
    sim, turn = save["Sim"], save["Summary"]["Turn"]
    players = {leaf.number: frame for leaf, frame in zip(sim.all("PlayerID"), sim.all("Player"), strict=True)}
    batch: list[dict[str, Any]] = [{"player": HUMAN, "rate": True, "target": False}]
    for net_id, seed in seeds.items():
        batch.append(plan_turn(net_id, turn.number, players[net_id], Generator.seeded(seed)))
    trace("ApplyTurnCommandBatch", batch=batch)
    sim["ModCount"].number += 2 + sum(apply_block(block, players[block["player"]]) for block in batch)
    if turn.number == 1:
        place_hives(sim)
    turn.number += 1


def main() -> None:
    parser = argparse.ArgumentParser(description="Play one turn of the stand-in game.")
    parser.add_argument("save", type=Path)
    parser.add_argument("--ai-seed", required=True, metavar="NETID=HEX,...")
    parser.add_argument("--copied", required=True, type=Path, help="The leaves to take from the recording.")
    given = parser.parse_args()
    pairs = (pair.split("=") for pair in given.ai_seed.split(","))
    seeds = {int(net_id): int(seed, 16) for net_id, seed in pairs}
    copied = json.loads(given.copied.read_bytes())["SavedGames/(Autosave).sav"]

    save = load(given.save, seeds)
    # This is a sum over the original's machine code, which no engine can model.
    save["Summary"]["CodeSum"].number = copied["/Summary/CodeSum"] & 0xFFFFFFFF
    write_save(save, Path("SavedGames/(Autosave EndTurn).sav"))
    play_turn(save, seeds)
    write_save(save, Path("SavedGames/(Autosave).sav"))
    Path("trace.jsonl").write_text("".join(f"{json.dumps(event)}\n" for event in events))


if __name__ == "__main__":
    main()
