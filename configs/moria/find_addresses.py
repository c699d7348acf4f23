"""Finds the generator's functions in a stripped build of Moria, and prints them as an address file.

Usage: uv run python find_addresses.py /usr/games/moria > addresses.json

It takes the steps that one would take with `twinrun scan`.
"""

import json
import sys

from twinrun.binaries.scan import Scanner

MULTIPLIER = 16807
BEST_STAT = "18/100"
"""Only the function that spells a stat has this text."""


def functions_of(hits):
    """Return the starts of the functions that these hits lie in."""
    return {hit.function_start for hit in hits if hit.function_start}


def find_addresses(program):
    """Return the addresses by the names that Moria's source gives them."""
    scanner = Scanner(program)
    (rnd,) = functions_of(scanner.uses_of([MULTIPLIER]))
    (state,) = {hit.target for hit in scanner.references_in(rnd) if hit.access == "write"}
    (seeding,) = functions_of(hit for hit in scanner.references_to(state) if hit.access == "write") - {rnd}
    # Of the few functions that call the generator, the one that rolls a die is used the most by far.
    die = max(functions_of(scanner.references_to(rnd)), key=lambda start: len(scanner.references_to(start)))
    (text,) = scanner.find_text(BEST_STAT)
    (spelling,) = functions_of(text.references)
    return {
        "rnd": rnd,
        "rnd_seed": state,
        "setRandomSeed": seeding,
        "randomNumber": die,
        "statsAsString": spelling,
    }


if __name__ == "__main__":
    found = find_addresses(sys.argv[1])
    print(json.dumps({name: hex(address) for name, address in found.items()}, indent=2))
