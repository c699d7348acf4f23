"""`twinrun trace` on Debian's stripped games."""

import pytest

import twinrun
from support.doom import doom_probe
from support.programs import CONFIGS, needs
from support.sshd import reserved_port

pytestmark = pytest.mark.timeout(900)  # Each test takes dozens of runs, which are slow on a busy machine.

PATCH = "Patch File for DeHackEd v3.0\nDoom version = 19\nPatch format = 6\n\nThing 12 (Imp)\nSpeed = {}\n"
SMALLEST_MAP = "set mapsize XYSIZE\nset xsize 16\nset ysize 16\n"


def test_one_changed_monster_speed_in_doom_is_traced_to_the_121st_tic(lab):
    for speed in (8, 9):
        lab.write(f"speed-{speed}.deh", PATCH.format(speed))
    text = """
        vars: {speed: 8}
        command: [/usr/games/crispy-doom, -iwad, /usr/share/games/doom/freedoom1.wad, -deh, "speed-${speed}.deh",
                  -nosound, -nodraw, -nogui, -timedemo, demo1]
        inputs: [speed-8.deh, speed-9.deh]
        hooks: {tic: G_Ticker}
        tick: tic
        outputs: [{events: [tic]}]
        steps: [{wait_hook: tic, count: 150}, stop]
    """
    result = twinrun.trace(doom_probe(lab, text), within="tic", versus={"speed": "9"}, runs=16)
    parting = result.parting
    # Ticks count from 0. The imp's new position goes to P_TryMove twelve tics before any branch differs.
    assert (parting.kind, parting.value, parting.tick) == ("value", "arg1", 120)
    assert (parting.stack_functions[-1], result.branch.tick, result.lost) == ("G_Ticker", 132, ())


def test_freeciv_parts_at_the_first_use_of_its_seed(lab):
    needs("/usr/games/freeciv-server", "freeciv-server")
    game = (CONFIGS / "freeciv/game.serv").read_text()
    lab.write("game.serv", game.replace("endturn 4", "endturn 1").replace("set size 1\n", SMALLEST_MAP))
    lab.write("pinned.yaml", (CONFIGS / "freeciv/pinned.yaml").read_text())
    # Most of a short game goes into reading the usual rules' hundreds of nations, and the rules `civ1` have few.
    # Two fixed seeds stand in for two fresh ones, so that the first draw is sure to differ.
    # Two runs cannot learn what is noise, so addresses are held still: a table keyed by pointers could part first.
    text = """
        include: pinned.yaml
        vars: {entropy: 1}
        command: [/usr/games/freeciv-server, --bind, 127.0.0.1, --Announce, none, -p, "${port}", -e,
                  --ruleset, civ1, -r, game.serv]
        fixed_addresses: true
        hooks: {entropy: {pin: {field: buffer, seed: "${entropy}"}}}
    """
    with reserved_port() as port:
        result = twinrun.trace(
            lab.probe(text), versus={"entropy": "2"}, runs=2, variables={"port": str(port)}
        )
    parting = result.parting
    assert (parting.kind, parting.value, result.lost) == ("value", "ret", ())
    # The last value that differed before it is the seed, which is the 31-bit argument of the generator's seeding.
    result_of_seed, seeding = result.earlier[-2:]
    assert (result_of_seed.value, seeding.value) == ("ret", "arg0")
    for made, used in zip(result_of_seed.sides, seeding.sides, strict=True):
        assert int(made.did.split()[0], 16) & 0x7FFFFFFF == int(used.did.split()[0], 16)
