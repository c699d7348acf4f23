"""Finds the generator's functions in a stripped build of Crispy Doom, and prints them as an address file.

Usage: uv run python find_addresses.py /usr/games/crispy-doom > addresses.json

It takes the steps that one would take with `twinrun scan`: a function is known by the data that it refers to.
"""

import json
import sys

from twinrun.binaries.scan import Scanner

RANDOM_TABLE = "00 08 6d dc de f1 95 6b"
"""The first bytes of the table that every draw reads."""
TIC_MESSAGE = "consistency failure"
"""Only the function that runs one tic prints this."""


def functions_of(hits):
    """Return the starts of the functions that these hits lie in, in order."""
    return sorted({hit.function_start for hit in hits if hit.function_start})


def find_addresses(program):
    """Return the addresses by the names that Doom's source gives them."""
    scanner = Scanner(program)
    (table,) = scanner.find_bytes(RANDOM_TABLE)
    (message,) = scanner.find_text(TIC_MESSAGE)
    (tic,) = functions_of(message.references)

    # Each draw writes one of three indices. The source has the functions that take one byte of the table first.
    draws = functions_of(table.references)
    draws_by_index = {}
    for draw in draws:
        (index,) = {hit.target for hit in scanner.references_in(draw) if hit.access == "write"}
        draws_by_index.setdefault(index, []).append(draw)
    play, menu, crispy = draws_by_index
    writers = functions_of(hit for hit in scanner.references_to(play) if hit.access == "write")
    (clear,) = set(writers).difference(draws)
    return {
        "P_Random": draws_by_index[play][0],
        "P_SubRandom": draws_by_index[play][1],
        "M_Random": draws_by_index[menu][0],
        "Crispy_Random": draws_by_index[crispy][0],
        "Crispy_SubRandom": draws_by_index[crispy][1],
        "M_ClearRandom": clear,
        "G_Ticker": tic,
        "prndindex": play,
        "rndindex": menu,
        "crndindex": crispy,
        "rndtable": table.address,
    }


if __name__ == "__main__":
    found = find_addresses(sys.argv[1])
    print(json.dumps({name: hex(address) for name, address in found.items()}, indent=2))
