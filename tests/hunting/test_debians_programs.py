"""Hunts on the programs that docs/hunt-search.md lists, each from a probe with nothing but its workload."""

import json

import pytest

import twinrun
from support.programs import needs

pytestmark = pytest.mark.timeout(900)  # Each test takes dozens of runs, which are slow on a busy machine.

GNUBG = "set player 0 gnubg\nset player 0 chequer eval plies 0\nset player 1 gnubg\n"
GNUBG += "set player 1 chequer eval plies 0\nset player 0 cube eval plies 0\nset player 1 cube eval plies 0\n"
GNUBG += "set display off\nset automatic game off\nnew match 1\nsave match game.sgf\n"
GNUGO = "--benchmark 2 --boardsize 9 --level 0 -M 1 -o game.sgf"
TREK = [{"send": line} for line in ("", "short", "novice", "secret", "srscan", "terminate", "no")]

FOUND = {
    # The name, then the package, the probe, the inputs that it must find, and whether addresses must be held still.
    "shuf": ("coreutils", {"command": ["shuf", "-i", "1-50"]}, {"getrandom"}, False),
    "pwgen": ("pwgen", {"command": ["pwgen", "12", "4"]}, {"read"}, False),
    "rig": ("rig", {"command": ["rig", "-c", "3"]}, {"read"}, False),
    "fortune": ("fortune-mod", {"command": ["/usr/games/fortune"]}, set(), False),
    "gawk": (
        "gawk",
        {"command": ["gawk", 'BEGIN { srand(); print rand(), PROCINFO["pid"] }']},
        {"time", "getpid"},
        False,
    ),
    "sqlite3": (
        "sqlite3",
        {"command": ["sqlite3", ":memory:", "select random(), strftime('%s %f', 'now')"]},
        {"read", "gettimeofday"},
        False,
    ),
    "gnugo": (
        "gnugo",
        {
            "command": ["/usr/games/gnugo", *GNUGO.split()],
            "outputs": ["game.sgf"],
        },
        {"time"},
        False,
    ),
    "python3": (
        "python3",
        {"command": ["/usr/bin/python3", "-Sc", "import random; print(set('abcdefghij'), random.random())"]},
        {"getrandom"},
        False,
    ),
    "perl": ("perl", {"command": ["perl", "-e", "print rand"]}, {"read"}, False),
    "gnubg": (
        "gnubg",
        {
            "command": ["/usr/games/gnubg", "-t", "-q", "-r", "-s", ".", "-c", "commands"],
            "inputs": ["commands"],
            "outputs": ["game.sgf"],
        },
        {"read"},
        False,
    ),
    "trek": ("bsdgames", {"command": ["/usr/games/trek"], "steps": TREK}, {"time"}, False),
    "lua5.4": ("lua5.4", {"command": ["lua5.4", "-e", "print(math.random(1 << 40))"]}, {"time"}, True),
    "bash": (
        "bash",
        {"command": ["bash", "-c", "echo $RANDOM $RANDOM $$"]},
        {"gettimeofday", "getpid"},
        True,
    ),
    "openssl": ("openssl", {"command": ["openssl", "rand", "-hex", "8"]}, set(), True),
    "ruby": ("ruby", {"command": ["ruby", "--disable-gems", "-e", "p rand, 'a'.hash"]}, set(), True),
    "date behind sh": ("coreutils", {"command": ["sh", "-c", "date +%N; true"]}, {"clock_gettime"}, False),
    "date behind env": ("coreutils", {"command": ["env", "date", "+%N"]}, {"clock_gettime"}, False),
}


def hunted(lab, keys, package):
    needs(keys["command"][0], package)
    return twinrun.hunt(lab.probe(json.dumps(keys)), runs=2, write="pinned.yaml")


@pytest.mark.parametrize("name", FOUND)
def test_the_inputs_of_a_real_program_are_found_and_pinned(lab, name):
    package, keys, functions, holds_addresses = FOUND[name]
    lab.write("commands", GNUBG)
    result = hunted(lab, keys, package)
    assert result.verdict == "reproducible-when-pinned", result
    assert result.inputs
    assert functions <= {found.function for found in result.inputs}
    assert [cause.kind for cause in result.causes] == (["addresses"] if holds_addresses else [])
    assert ("fixed_addresses: true" in result.written.read_text()) == holds_addresses


def test_empire_s_clock_and_the_pointers_in_its_save_are_found(lab):
    needs("/usr/games/empire", "empire")
    keys = {
        "command": ["/usr/games/empire", "-d", "0"],
        "env": {"TERM": "vt100"},
        "steps": [{"send": line} for line in ("0", "AN5", "SQY")],
        "outputs": ["empsave.dat"],
    }
    result = hunted(lab, keys, "empire")
    assert result.verdict == "reproducible-when-pinned", result
    assert [found.function for found in result.inputs] == ["time"]
    assert "addresses" in [cause.kind for cause in result.causes]


def test_zip_has_nothing_to_pin(lab):
    lab.write("one.txt", "one")
    keys = {"command": ["zip", "-X", "out.zip", "one.txt"], "inputs": ["one.txt"], "outputs": ["out.zip"]}
    result = hunted(lab, keys, "zip")
    assert (result.verdict, result.inputs, result.latent, result.causes) == ("reproducible", (), (), ())


def test_uuidgen_s_state_file_is_named(lab):
    result = hunted(lab, {"command": ["uuidgen", "--time"]}, "uuid-runtime")
    assert result.verdict == "varies"
    assert [(cause.kind, cause.subject) for cause in result.causes] == [
        ("state", "/var/lib/libuuid/clock.txt")
    ]
