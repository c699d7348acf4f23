"""A reimplementation of OpenTTD's GenerateClearTile, which scatters rough land and rocks over a new map.

Usage: python3 clear_tile.py EVENTS.jsonl

It takes the map and the generator's state at the function's entry from the original's events, and writes trace.jsonl.
Its rules were fitted to recorded draws and maps.
"""

import json
import sys
from pathlib import Path

TILE_BYTES = 8
GROUND_BYTE = 7
ROUGH, ROCKS = 7, 11
LOW_32 = 0xFFFFFFFF


def rotated(word, bits):
    return (word >> bits | word << 32 - bits) & LOW_32


class Generator:
    """The game's generator. It notes each draw for the trace."""

    def __init__(self, state):
        self.b, self.a = divmod(state, 1 << 32)
        self.draws = []

    def draw(self, site):
        old = self.a
        self.a = (old + rotated(self.b ^ 0x1234567F, 7) + 1) & LOW_32
        self.b = (rotated(old, 3) - 1) & LOW_32
        self.draws.append({"hook": "Random.Next", "site": site, "result": self.b})
        return self.b


class Map:
    def __init__(self, tiles, width):
        self.tiles, self.width = bytearray(tiles), width
        self.size = len(tiles) // TILE_BYTES

    def is_clear(self, tile):
        return self.tiles[TILE_BYTES * tile] >> 4 == 0

    def set_ground(self, tile, ground):
        self.tiles[TILE_BYTES * tile + GROUND_BYTE] = ground

    def scaled(self, count):
        """Scale a count for 256 by 256 tiles to this map, rounding up."""
        return -(-count * self.size // 65536)


def scatter(world, generator):
    rough_tiles = world.scaled(1024 + generator.draw("rough count") % 1024)
    rock_patches = world.scaled(128 + generator.draw("rock count") % 128)
    for _ in range(rough_tiles):
        tile = generator.draw("rough tile") % world.size
        if world.is_clear(tile):
            world.set_ground(tile, ROUGH)
    for _ in range(rock_patches):
        word = generator.draw("rock patch")
        if world.is_clear(word % world.size):
            lay_rocks(world, generator, start=word % world.size, steps=4 + (word >> 16) % 16)


def lay_rocks(world, generator, start, steps):
    """Walk at random over clear land, leaving rocks. A step that would leave it is lost."""
    tile = start
    world.set_ground(tile, ROCKS)
    for _ in range(steps):
        neighbour = tile + (-1, world.width, 1, -world.width)[generator.draw("rock step") % 4]
        if world.is_clear(neighbour):
            tile = neighbour
            world.set_ground(tile, ROCKS)


def main():
    events = map(json.loads, Path(sys.argv[1]).read_text().splitlines())
    call = next(event for event in events if event["hook"] == "ClearTile")
    generator = Generator(call["mark"])  # The ledger's reading at the entry holds the whole state.
    world = Map(bytes.fromhex(call["before"]), call["width"])
    scatter(world, generator)
    lines = [{"hook": "ClearTile", "after": world.tiles.hex()}, *generator.draws]
    Path("trace.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


if __name__ == "__main__":
    main()
