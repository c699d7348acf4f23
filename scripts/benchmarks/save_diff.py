"""`twinrun diff` on two saves of 500,000 leaves, start-up included, against gunzip on both."""

import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from figures import Figure

WRITER = runpy.run_path(str(Path(__file__).parents[2] / "tests/support/saves.py"))
TWINRUN = Path(sys.executable).with_name("twinrun")
# Users' Python keeps its bytecode. Without it, every start would compile typer and rich again.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
SYSTEMS, LEAVES, ROUNDS = 20_000, 25, 7


def write_saves(folder: Path) -> None:
    systems = WRITER["systems"](SYSTEMS, LEAVES)

    def write(name: str, **changes: object) -> None:
        (folder / name).write_bytes(WRITER["pack"](WRITER["game"](extra=systems, **changes)))

    write("base.sav")
    for number in (SYSTEMS // 2, SYSTEMS - 1):
        fields = systems[2 * number + 1][1]
        fields[0] = (fields[0][0], -1)
    write("changed.sav", mod_count=25, pick="XNC_TrnsMorr2")
    systems[SYSTEMS // 2 : SYSTEMS // 2] = [("SysID", 7), ("Sys", systems[1][1])]
    write("inserted.sav", mod_count=25, pick="XNC_TrnsMorr2")


def seconds(command: list[str | Path], status: int) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, env=ENVIRONMENT)
    elapsed = time.perf_counter() - start
    if done.returncode != status:
        raise RuntimeError(f"{command} exited with {done.returncode}")
    return elapsed


def figure(name: str, a: Path, b: Path, differences: int) -> Figure:
    found = json.loads(subprocess.run([TWINRUN, "diff", a, b, "--json"], stdout=subprocess.PIPE).stdout)
    if len(found["differences"]) != differences:
        raise RuntimeError(f"expected {differences} differences, found {found['differences']}")
    rounds = [(seconds([TWINRUN, "diff", a, b], 1), seconds(["gzip", "-dc", a, b], 0)) for _ in range(ROUNDS)]
    ours, reference = map(min, zip(*rounds, strict=True))
    return Figure(name, ours, reference, "gunzip both", "s", budget=10)


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_saves(folder)
        return [
            figure("Save diff, four leaves differ", folder / "base.sav", folder / "changed.sav", 4),
            figure("Save diff, also an item inserted", folder / "base.sav", folder / "inserted.sav", 6),
        ]


if __name__ == "__main__":
    for measured in measure():
        print(f"{measured.name}: {measured.ours:.2f} s, {measured.ratio:.1f} times {measured.reference_name}")
