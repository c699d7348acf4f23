"""`twinrun runs` on a store of 10,000 captures, start-up included, against a Python that parses every manifest."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from figures import Figure
from save_diff import TWINRUN, seconds

import twinrun
from twinrun.operations.demo import lay_stand_in

CAPTURES, ROUNDS = 10_000, 3
PARSE_ALL = (
    "import glob, json, sys\nfor name in glob.glob(sys.argv[1] + '/*/manifest.json'): json.load(open(name))"
)


def fill(store: Path, folder: Path) -> str:
    """Copies of one logged run's manifest, all newer than one bare run. Gives the bare run's output's hash."""
    probe = lay_stand_in(folder)
    bare = twinrun.run(probe, arm="bare", captures=store).capture
    logged = twinrun.run(probe, captures=folder / "one").capture
    for number in range(1, CAPTURES):
        copy = store / f"{logged.folder.name}-{number}"
        copy.mkdir()
        for manifest in logged.folder.glob("manifest.*"):
            shutil.copyfile(manifest, copy / manifest.name)
    return next(iter(bare.outputs.values()))["sha256"]


def figure(name: str, store: Path, options: list[str], listed: int, budget: float) -> Figure:
    command: list[str | Path] = [TWINRUN, "runs", "--captures", store, "--json", *options]
    if (found := len(json.loads(subprocess.check_output(command))["runs"])) != listed:
        raise RuntimeError(f"expected {listed} runs, found {found}")
    rounds = [
        (seconds(command, 0), seconds([sys.executable, "-c", PARSE_ALL, store], 0)) for _ in range(ROUNDS)
    ]
    ours, reference = map(min, zip(*rounds, strict=True))
    return Figure(name, ours, reference, "parsing every manifest", "s", budget)


def measure() -> list[Figure]:
    """The budgets are loose: they are there to catch a listing that has become several times slower."""
    with tempfile.TemporaryDirectory() as name:
        store = Path(name, "captures")
        output = fill(store, Path(name))
        return [
            figure("The newest 20 of 10,000 runs", store, ["--limit", "20"], 20, 2),
            figure("One of 10,000 runs, by its output", store, ["--output", output], 1, 3),
            figure("All 10,000 runs", store, [], CAPTURES, 12),
        ]


if __name__ == "__main__":
    for measured in measure():
        print(f"{measured.name}: {measured.ours:.2f} s, {measured.ratio:.1f} times {measured.reference_name}")
