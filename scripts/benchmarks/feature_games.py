"""The rows of command_features.py on Debian's games. Moria needs root, or the group `games`."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from cells import FeatureRow, both
from engine_match import own_runs
from feature_runs import STORED_SAMPLES, departure, remove_fresh_store
from timing import hash_all

import twinrun

_CONFIGS = Path(__file__).resolve().parents[2] / "configs"
_DOOM, _MORIA, _OPENTTD = (Path("/usr/games", name) for name in ("crispy-doom", "moria", "openttd"))
_DOOM_PATCH = (
    "Patch File for DeHackEd v3.0\nDoom version = 19\nPatch format = 6\n\nThing 12 (Imp)\nSpeed = {}\n"
)
_DOOM_SPEEDS = """
include: game.yaml
vars: {speed: 8}
command: [/usr/games/crispy-doom, -iwad, /usr/share/games/doom/freedoom1.wad, -deh, "speed-${speed}.deh",
          -nosound, -nodraw, -nogui, -timedemo, demo1]
inputs: [speed-8.deh, speed-9.deh]
hooks: {tic: G_Ticker}
tick: tic
outputs: [{events: [tic]}]
steps: [{wait_hook: tic, count: 150}, stop]
"""


def scans(is_large: int) -> Iterator[FeatureRow]:
    """Search Doom, or the much larger OpenTTD, for what each has."""
    if is_large:
        file, digits, text = _OPENTTD, "4f 54 54 ??", "savegame_format"
    else:
        file, digits, text = _DOOM, "00 08 6d ?? de f1", "consistency failure"
    scan = partial(twinrun.scan_file, file)
    for option, sought, action in (
        ("--bytes", digits, partial(scan, byte_strings=[digits])),
        ("--text", text, partial(scan, texts=[text])),
        ("--refs", "free", partial(scan, references=["free"])),
    ):
        cell = both(["scan", file, option, sought], action)
        yield FeatureRow(f"`scan {option}`: Doom, OpenTTD", cell, "hash the file", partial(hash_all, file))


def _lay_probes(name: str, stripped: Path | None = None) -> None:
    """Copy a game's probes into the current folder, and find the addresses of a stripped one."""
    shutil.copytree(_CONFIGS / name, ".", dirs_exist_ok=True)
    if stripped:
        Path("addresses.json").write_bytes(
            subprocess.check_output([sys.executable, "find_addresses.py", stripped])
        )


def _ledger(game: str, capture: Path, status: int = 0) -> FeatureRow:
    cell = both(["ledger", capture], partial(twinrun.ledger, capture), status)
    return FeatureRow(f"{game}: `ledger`", cell, "hash the capture", partial(hash_all, capture))


def _runs(count: int, probe: str) -> None:
    for _ in range(count):
        twinrun.run(probe)


def _moria() -> Iterator[FeatureRow]:
    _lay_probes("moria", _MORIA)
    samples = STORED_SAMPLES // 5
    seeds = [sample.seeds for sample in twinrun.match("character.yaml", seeds=samples).samples]
    yield FeatureRow(
        f"Moria: `match`, {samples} stored samples",
        both(["match", "character.yaml"], partial(twinrun.match, "character.yaml")),
        "the engine's own runs",
        partial(own_runs, Path.cwd(), ["python3", "engine.py"], seeds),
    )
    trace = partial(twinrun.trace, "game.yaml", captures="fresh")
    cell = both(["trace", "game.yaml", "--captures", "fresh"], trace, 1, after=remove_fresh_store)
    yield FeatureRow("Moria: `trace`", cell, "16 calls of `run`", partial(_runs, 16, "game.yaml"))


def _doom() -> Iterator[FeatureRow]:
    _lay_probes("doom", _DOOM)
    capture = twinrun.run("draws.yaml").capture.folder
    yield _ledger("Doom", capture)
    yield departure("Doom: `diff CAPTURE FILE.jsonl`", capture)
    for speed in (8, 9):
        Path(f"speed-{speed}.deh").write_text(_DOOM_PATCH.format(speed))
    Path("speeds.yaml").write_text(_DOOM_SPEEDS)
    words = [
        "trace",
        "speeds.yaml",
        "--within",
        "tic",
        "--versus",
        "speed=9",
        "--runs",
        8,
        "--captures",
        "fresh",
    ]
    trace = partial(
        twinrun.trace, "speeds.yaml", within="tic", versus={"speed": "9"}, runs=8, captures="fresh"
    )
    yield FeatureRow(
        "Doom: `trace --within --versus --runs 8`",
        both(words, trace, 1, after=remove_fresh_store),
        "eight calls of `run`",
        partial(_runs, 8, "speeds.yaml"),
    )


def _openttd() -> Iterator[FeatureRow]:
    _lay_probes("openttd")
    a, b = (twinrun.run("ledger.yaml", seeds=[seed]).capture.folder for seed in ("1", "2"))
    yield _ledger("OpenTTD", a, status=1)  # Its inlined draws leave a remainder.
    cell = both(["diff", a, b], partial(twinrun.diff, a, b), 1)
    yield FeatureRow("OpenTTD: `diff` of two worlds' captures", cell, "hash both", partial(hash_all, a, b))


GAMES = (_moria, _doom, _openttd)
