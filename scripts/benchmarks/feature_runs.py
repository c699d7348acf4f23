"""The rows of command_features.py that need runs of our own programs: `match`, `trace` and `decode`."""

import json
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from cells import FeatureRow, both, lay
from engine_match import own_runs
from feature_files import units
from loopback import loopback_guests
from timing import command_seconds
from trace_diff import lines_of, load_lines, record

import twinrun

STORED_SAMPLES, TAKEN_SAMPLES, TRACED_RUNS = 100, 10, 12
_BLOCKS_IN_A_TURN = 30
_FRESH = Path("fresh")
"""A store that is removed after each command, so that none resumes another."""


def remove_fresh_store() -> None:
    shutil.rmtree(_FRESH)


def _guests() -> Iterator[tuple[str, str]]:
    """Yield the local guest and one behind SSH, each after what its rows' headings end with."""
    yield "", "local"
    with loopback_guests() as (guest,):
        lay("coin")
        twinrun.run("coin.yaml", guest=guest, captures="first")  # It uploads the agent.
        yield ", SSH", guest


def matches(draws: int) -> Iterator[FeatureRow]:
    """Match an engine that only draws and writes, so that nearly all the time is twinrun's."""
    lay("game", f"DRAWS={draws}", "WORK=0")
    plain, traced = Path("game.yaml"), Path("traced.yaml")
    traced.write_text("include: game.yaml\nengine: {trace: trace.jsonl}\n")
    seeds = [sample.seeds for sample in twinrun.match(plain, seeds=STORED_SAMPLES).samples]
    floor = "the engine's own runs", partial(own_runs, Path.cwd(), ["./game"], seeds)
    for heading, probe in (
        (f"`match`, {STORED_SAMPLES} stored samples: 200 draws, 5,000", plain),
        ("The same with the engine's trace", traced),
    ):
        yield FeatureRow(heading, both(["match", probe], partial(twinrun.match, probe)), *floor)
    for label, guest in _guests():
        words = ["match", traced, "--seeds", TAKEN_SAMPLES, "--guest", guest, "--captures", _FRESH]
        action = partial(twinrun.match, traced, seeds=TAKEN_SAMPLES, guest=guest, captures=_FRESH)
        yield FeatureRow(
            f"The same, taking {TAKEN_SAMPLES} samples{label}",
            both(words, action, after=remove_fresh_store),
            "the engine's own runs",
            partial(own_runs, Path.cwd(), ["./game"], seeds[:TAKEN_SAMPLES]),
        )


def departure(heading: str, capture: Path) -> FeatureRow:
    """Compare a capture with the trace of an engine that is right in all but its last draw."""
    lines, trace = lines_of(capture), Path("trace.jsonl")
    next(line for line in reversed(lines) if "result" in line)["result"] ^= 1
    trace.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    cell = both(["diff", capture, trace], partial(twinrun.diff, capture, trace), 1)
    return FeatureRow(heading, cell, "`json.loads` of its lines", partial(load_lines, trace))


def departures(events: int) -> Iterator[FeatureRow]:
    yield departure("`diff CAPTURE FILE.jsonl`: 100 events, 1M", record(Path.cwd(), events))


def _alone(runs: int, *command: object) -> None:
    for _ in range(runs):
        command_seconds(*command)


def traces(blocks: int) -> Iterator[FeatureRow]:
    """Trace a program whose runs part at its very end."""
    program, probe, turns = lay("coin"), Path("coin.yaml"), str(blocks // _BLOCKS_IN_A_TURN)
    folder = str(Path("heads").resolve())
    floor = "as many runs, untraced", partial(_alone, TRACED_RUNS, program, turns, 0, folder)
    for label, guest in _guests():
        words = ["trace", probe, "--runs", TRACED_RUNS, "--set", f"turns={turns}", "--guest", guest]
        words += ["--captures", _FRESH]
        trace = partial(twinrun.trace, probe, runs=TRACED_RUNS, guest=guest, captures=_FRESH)
        twins = partial(trace, variables={"turns": turns, "side": "2", "folder": folder})
        cell = both(
            [*words, "--set", "side=2", "--set", f"folder={folder}"], twins, 1, after=remove_fresh_store
        )
        yield FeatureRow(f"`trace --runs {TRACED_RUNS}`{label}: 1,000 blocks, 10M", cell, *floor)
        settings = partial(trace, variables={"turns": turns}, within="play", versus={"side": "1"})
        cell = both([*words, "--within", "play", "--versus", "side=1"], settings, 1, after=remove_fresh_store)
        yield FeatureRow(f"The same with `--within` and `--versus`{label}", cell, *floor)


def decodings(size: int) -> Iterator[FeatureRow]:
    """Decode a save that is JSON behind a header, which the command cuts off."""
    state, probe, decode = units(size), Path("decoded.yaml"), ["tail", "-c", "+5"]
    for name in ("a", "b"):
        state[-1]["name"] = name
        Path(name).write_bytes(b"SAV\0" + json.dumps(state).encode())
    keys = {
        "vars": {"source": "a"},
        "command": ["/bin/cp", "${source}", "game.sav"],
        "inputs": ["${source}"],
        "outputs": ["game.sav"],
        "decode": [{"command": decode}],
    }
    probe.write_text(json.dumps(keys))
    for label, guest in _guests():
        cell = both(["run", probe, "--guest", guest], partial(twinrun.run, probe, guest=guest))
        floor = partial(command_seconds, *decode, "a")
        yield FeatureRow(f"`run` with `decode`{label}: 1 kB, 10 MB", cell, "the command alone", floor)
    a, b = (twinrun.run(probe, variables={"source": name}).capture.folder for name in ("a", "b"))
    yield FeatureRow(
        "`diff` of two such captures",
        both(["diff", a, b], partial(twinrun.diff, a, b), 1),
        "`json.loads` of both",
        lambda: [json.loads(Path(name).read_bytes()[4:]) for name in ("a", "b")],
    )
