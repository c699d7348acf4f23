"""`twinrun diff` on a capture and an engine's trace of 1 million events, start-up included, against `json.loads`."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from figures import Figure
from timing import TWINRUN, seconds

import twinrun
from twinrun.standin.build import compile_c

EVENTS, ROUNDS = 1_000_000, 3
PROGRAMS = Path(__file__).parent / "programs"
_GIVEN = ("hook", "seed", "bound", "result")


def record(folder: Path, events: int) -> Path:
    """Record about so many calls of a generator's functions and its region, and return the capture."""
    compile_c([PROGRAMS / "draws.c"], folder / "draws", "native", ["-rdynamic", "-fPIC", "-pie", "-O0"])
    probe = folder / "draws.yaml"
    probe.write_text((PROGRAMS / "draws.yaml").read_text())
    # Each ten draws come with one call of the region.
    run = twinrun.run(probe, variables={"size": str(events * 10 // 11)}, captures=folder / "captures")
    return run.capture.folder


def lines_of(capture: Path) -> list[dict[str, Any]]:
    """Return the trace of an engine that is right in every call."""
    lines = []
    for event in twinrun.events(capture):
        fields = {"hook": event.hook, **event.fields}
        lines.append(
            {key: fields[key] for key in _GIVEN if key in fields} | {"site": f"sim.cpp:{event.caller[-4:]}"}
        )
    return lines


def diff_seconds(capture: Path, trace: Path, wrong_line: int | None) -> float:
    """Time one `twinrun diff`, and check what it found."""
    start = time.perf_counter()
    done = subprocess.run([TWINRUN, "diff", capture, trace, "--json"], stdout=subprocess.PIPE)
    elapsed, found = time.perf_counter() - start, json.loads(done.stdout)
    first = found["first_divergence"]
    if found["equal"] != (wrong_line is None) or (first and first["b"]["line"] != wrong_line):
        raise RuntimeError(f"expected a departure at line {wrong_line}, found {found}")
    return elapsed


def load_lines(trace: Path) -> None:
    with trace.open() as lines:
        for line in lines:
            json.loads(line)


def measure(events: int = EVENTS) -> list[Figure]:
    with tempfile.TemporaryDirectory() as name:
        capture, trace = record(Path(name), events), Path(name, "trace.jsonl")
        lines = lines_of(capture)
        draws = [at for at, line in enumerate(lines) if "result" in line]
        figures = []
        for outcome, wrong in {
            "equal": None,
            "departing early": draws[9],
            "departing late": draws[-9],
        }.items():
            with trace.open("w") as file:
                for at, line in enumerate(lines):
                    file.write(
                        json.dumps(line | {"result": line["result"] ^ 1} if at == wrong else line) + "\n"
                    )
            wrong_line = None if wrong is None else wrong + 1
            rounds = [
                (diff_seconds(capture, trace, wrong_line), seconds(lambda: load_lines(trace)))
                for _ in range(ROUNDS)
            ]
            ours, reference = map(min, zip(*rounds, strict=True))
            title = f"An engine's trace of {events:,} events, {outcome}"
            figures.append(Figure(title, ours, reference, "`json.loads` of its lines", "s", budget=2))
        return figures


if __name__ == "__main__":
    for figure in measure(*map(int, sys.argv[1:])):
        print(
            f"{figure.name}: {figure.ours:.2f} {figure.unit}, {figure.ratio:.2f} times {figure.reference_name}"
        )
