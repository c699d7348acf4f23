"""The cost of a recorded call, of several kinds, beside uftrace and frida-trace. It needs Debian's uftrace."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from figures import Figure
from lief import ELF

import twinrun
from twinrun.standin.build import compile_c

CALLS = 5_000_000
PEER_CALLS = 300_000
ROUNDS = 3
KEYS = 50_000
"""A keyed pin has one value for each, and the loop then makes so many calls."""
PROGRAMS = Path(__file__).with_name("programs")
PLAIN = "hooks: {draw: {at: draw, fields: {n: arg0 as u32, result: ret as u32}}}"
FROM_MEMORY = "hooks: {draw: {at: draw, fields: {step: u32(arg2), result: ret as u32}}}"
PINNED = (
    "hooks: {draw: {at: draw, fields: {n: arg0 as u32, result: ret as u32}, pin: {field: result, value: 7}}}"
)
KEYED = (
    "hooks: {draw: {at: draw, fields: {key: arg1 as u32, result: ret as u32}, pin: {field: result, by: key, values: '"
    + ",".join(f"{key}={key}" for key in range(KEYS))
    + "'}}}"
)
HANDLER = "defineHandler({ onEnter(log, args) { log(args[0].toUInt32()); }, onLeave(log, ret) { log(ret.toUInt32()); } });"


@dataclass(frozen=True)
class Speed:
    nanoseconds: float
    """What one call took, as the program measured it."""
    calls_per_second: float
    """The rate at which calls get into a finished recording, with start-up counted."""


def build_loop(folder: Path) -> None:
    flags = ["-O2", "-rdynamic", "-fPIC", "-pie", "-lpthread"]
    compile_c([PROGRAMS / "calls.c"], folder / "program", flags=flags)


def run_command(folder: Path, calls: int, store: str, hooks: str = PLAIN, threads: int = 1) -> list[str]:
    """Write a probe for the loop, and return the command that runs it."""
    (folder / "probe.yaml").write_text(
        f"command: [{folder}/program, {calls}, cost, {threads}, {KEYS}]\noutputs: [cost]\ntimeout: 600\n{hooks}"
    )
    arm = "pin" if "pin:" in hooks else "log"
    return [
        sys.executable,
        "-m",
        "twinrun",
        "run",
        str(folder / "probe.yaml"),
        "--arm",
        arm,
        "--captures",
        store,
    ]


def _cost(path: Path) -> float:
    return float(path.read_text().split()[0])


def _ours(folder: Path, hooks: str = PLAIN, threads: int = 1) -> Speed:
    calls = KEYS if hooks == KEYED else CALLS
    with tempfile.TemporaryDirectory(dir=folder) as store:
        command = run_command(folder, calls, store, hooks, threads)
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        seconds = time.perf_counter() - began
        capture = twinrun.open_capture(next(Path(store).iterdir()))
        assert (capture.calls, capture.lost_events) == ({"draw": calls}, 0)
        return Speed(_cost(capture.output("cost")), calls / seconds)


def _ledger_draw(folder: Path) -> float:
    """Return what one hooked call of a declared MT19937 takes, in ns. Each records seven readings of its state."""
    seconds, calls = [], []
    for size in (10, CALLS // 2):
        with tempfile.TemporaryDirectory(dir=folder) as store:
            capture = twinrun.run(
                folder / "draws.yaml", variables={"size": str(size)}, captures=store
            ).capture
            seconds.append(capture.run.seconds)
            calls.append(sum(capture.calls.values()))
    return 1e9 * (seconds[1] - seconds[0]) / (calls[1] - calls[0])


def _uftrace(folder: Path, threads: int = 1) -> float:
    with tempfile.TemporaryDirectory(dir=folder) as store:
        options = [
            "-d",
            f"{store}/data",
            "--no-libcall",
            "-P",
            "draw",
            "-A",
            "draw@arg1",
            "-R",
            "draw@retval",
        ]
        command = ["uftrace", "record", *options, "./program", str(CALLS), "cost", str(threads)]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        assert sum(file.stat().st_size for file in Path(store).glob("data/*.dat")) > 32 * CALLS
    return _cost(folder / "cost")


def _frida_trace(folder: Path) -> Speed:
    """Measure frida-trace, on fewer calls, as 5 million would take it a minute.

    Its start-up is left out, which favours it.
    """
    offset = ELF.parse(folder / "program").get_symbol("draw").value  # type: ignore[union-attr]
    handler = folder / "__handlers__" / "program" / f"sub_{offset:x}.js"
    handler.parent.mkdir(parents=True, exist_ok=True)
    handler.write_text(HANDLER)
    tracer = Path(sys.executable).with_name("frida-trace")

    def trace(calls: int) -> float:
        command = [
            str(tracer),
            "-q",
            "-o",
            "trace.log",
            "-a",
            f"program!{offset:#x}",
            "-f",
            "./program",
            str(calls),
            "cost",
        ]
        hold, keep_open = os.pipe()  # It stops as soon as its input ends.
        began = time.perf_counter()
        subprocess.run(command, cwd=folder, stdin=hold, capture_output=True, check=False)
        os.close(hold)
        os.close(keep_open)
        return time.perf_counter() - began

    idle, seconds = trace(1), trace(PEER_CALLS)
    assert (folder / "trace.log").read_bytes().count(b"\n") > PEER_CALLS
    return Speed(_cost(folder / "cost"), PEER_CALLS / (seconds - idle))


def _medians(costs: dict[str, Callable[[], float]]) -> dict[str, float]:
    """Measure each in turn, several times, so that a busy moment does not fall on one of them alone."""
    rounds = [{name: cost() for name, cost in costs.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(measured[name] for measured in rounds) for name in costs}


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        build_loop(folder)
        compile_c([PROGRAMS / "draws.c"], folder / "draws", flags=["-rdynamic", "-fPIC", "-pie"])
        shutil.copy(PROGRAMS / "draws.yaml", folder)
        costs = _medians(
            {
                "plain": lambda: _ours(folder).nanoseconds,
                "uftrace": lambda: _uftrace(folder),
                "memory": lambda: _ours(folder, FROM_MEMORY).nanoseconds,
                "pinned": lambda: _ours(folder, PINNED).nanoseconds,
                "keyed": lambda: _ours(folder, KEYED).nanoseconds,
                "ledger": lambda: _ledger_draw(folder),
                "threads": lambda: _ours(folder, threads=8).nanoseconds,
                "uftrace threads": lambda: _uftrace(folder, threads=8),
                "rate": lambda: _ours(folder).calls_per_second,
            }
        )
        tracers = [_frida_trace(folder) for _ in range(ROUNDS)]
    tracer_cost = statistics.median(speed.nanoseconds for speed in tracers)
    tracer_rate = statistics.median(speed.calls_per_second for speed in tracers)
    plain, call = costs["plain"], "Cost of a recorded call, entry and exit"
    return [
        Figure(call, plain, costs["uftrace"], "uftrace", "ns", 1 / 2),
        Figure(call, plain, tracer_cost, "frida-trace", "ns", 1 / 40),
        Figure("The same with a field read from memory", costs["memory"], plain, "a plain call", "ns", 1.5),
        Figure("The same with its result pinned", costs["pinned"], plain, "a plain call", "ns", None),
        Figure(f"The same pinned by one of {KEYS:,} keys", costs["keyed"], plain, "a plain call", "ns", None),
        Figure("A draw for the ledger", costs["ledger"], plain, "a plain call", "ns", None),
        Figure(
            "A plain call in 8 threads", costs["threads"], costs["uftrace threads"], "uftrace", "ns", None
        ),
        Figure(
            "Calls per second into a finished capture",
            costs["rate"],
            tracer_rate,
            "frida-trace",
            "calls/s",
            20,
            False,
        ),
    ]
