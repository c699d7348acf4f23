"""Debian's Crispy Doom playing a demo of Freedoom. It is stripped, so its addresses are found here."""

import functools
import json
import runpy
import textwrap

from support.programs import CONFIGS, needs

PROGRAM = "/usr/games/crispy-doom"


@functools.cache
def doom_places():
    """Addresses by name: `G_Ticker` runs one tic, `P_Random` and `P_SubRandom` draw, `prndindex` counts their draws."""
    needs(PROGRAM, "crispy-doom")
    return runpy.run_path(str(CONFIGS / "doom/find_addresses.py"))["find_addresses"](PROGRAM)


def doom_probe(lab, more="", including="game.yaml"):
    """Writes doom.yaml: a probe of configs/doom with more keys, which may use the names of `doom_places`."""
    for probe in (CONFIGS / "doom").glob("*.yaml"):
        lab.write(probe.name, probe.read_text())
    lab.write("addresses.json", json.dumps({name: hex(address) for name, address in doom_places().items()}))
    return lab.write("doom.yaml", f"include: {including}\n{textwrap.dedent(more)}")
