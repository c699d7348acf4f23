"""`twinrun match` on 100 stored samples, start-up included, beside the engine's own runs on all cores.

The engine keeps a core busy for 0.1 s, so whatever twinrun computes is time that the engine does not get. It writes a
JSON file, and in the second figure a trace of 200 draws too. For the floor it is only started, in one folder.
"""

import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from figures import Figure
from timing import TWINRUN, command_seconds, seconds

import twinrun
from twinrun.matching.all_cores import usable_cores
from twinrun.standin.build import compile_c

ROUNDS = 3


def own_runs(folder: Path, engine: list[str], seeds: list[str]) -> None:
    """Run an engine once with each seed, on all cores."""

    def run(seed: str) -> None:
        subprocess.run([*engine, seed], cwd=folder, check=True)

    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(run, seeds))


def _figure(name: str, probe: Path, seeds: list[str]) -> Figure:
    ours, floor = [], []
    for _ in range(ROUNDS):
        ours.append(command_seconds(TWINRUN, "match", probe, "--captures", probe.parent / "captures"))
        floor.append(seconds(lambda: own_runs(probe.parent, ["./game"], seeds)))
    return Figure(name, min(ours), min(floor), "the engine's own runs", "s", 1.3)


def measure(samples: int = 100) -> list[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source = Path(__file__).parent / "programs" / "game.c"
        compile_c([source], folder / "game", "native", ["-rdynamic", "-fPIC", "-pie"])
        (folder / "probe.yaml").write_text(source.with_suffix(".yaml").read_text())
        (folder / "traced.yaml").write_text("include: probe.yaml\nengine: {trace: trace.jsonl}\n")
        first = twinrun.match(folder / "probe.yaml", seeds=samples, captures=folder / "captures")
        assert first.matching == samples, first.reason
        seeds = [sample.seeds for sample in first.samples]
        return [
            _figure(f"`match` on {samples} stored samples, an engine of 0.1 s", folder / "probe.yaml", seeds),
            _figure("The same with its trace", folder / "traced.yaml", seeds),
        ]
