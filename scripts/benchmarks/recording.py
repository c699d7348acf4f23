"""The cost of a recorded call, and calls per second into a finished capture, beside frida-trace."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from figures import Figure
from lief import ELF

import twinrun
from twinrun.standin.build import compile_c

CALLS = 5_000_000
PEER_CALLS = 300_000
ROUNDS = 3
SOURCE = """
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
__attribute__((noinline)) unsigned draw(unsigned n) { __asm__ volatile("nop; nop; nop; nop; nop"); return n * 69069 + 1; }
int main(int argc, char **argv) {
  struct timespec a, b;
  long calls = atol(argv[1]);
  unsigned n = 1;
  clock_gettime(CLOCK_MONOTONIC, &a);
  for (long i = 0; i < calls; i++) n = draw(n);
  clock_gettime(CLOCK_MONOTONIC, &b);
  FILE *out = fopen(argv[2], "w");
  fprintf(out, "%f %u", ((b.tv_sec - a.tv_sec) * 1e9 + b.tv_nsec - a.tv_nsec) / calls, n);
  return fclose(out);
}
"""
HANDLER = "defineHandler({ onEnter(log, args) { log(args[0].toUInt32()); }, onLeave(log, ret) { log(ret.toUInt32()); } });"


def build_loop(folder: Path) -> None:
    (folder / "main.c").write_text(SOURCE)
    compile_c([folder / "main.c"], folder / "program", flags=["-O2", "-rdynamic", "-fPIC", "-pie"])


def run_command(folder: Path, calls: int, store: str) -> list[str]:
    (folder / "probe.yaml").write_text(
        f"command: [{folder}/program, {calls}, cost]\noutputs: [cost]\ntimeout: 600\n"
        "hooks: {draw: {at: draw, fields: {n: arg0, result: ret}}}"
    )
    return [sys.executable, "-m", "twinrun", "run", str(folder / "probe.yaml"), "--captures", store]


def _ours(folder: Path) -> tuple[float, float]:
    with tempfile.TemporaryDirectory(dir=folder) as store:
        command = run_command(folder, CALLS, store)
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        seconds = time.perf_counter() - began
        capture = twinrun.open_capture(next(Path(store).iterdir()))
        assert (capture.calls, capture.lost_events) == ({"draw": CALLS}, 0)
        return float(capture.output("cost").read_text().split()[0]), CALLS / seconds


def _peer(folder: Path) -> tuple[float, float]:
    """Fewer calls, as 5 million would take it a minute. Its start-up is left out, which favours it."""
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
    return float((folder / "cost").read_text().split()[0]), PEER_CALLS / (seconds - idle)


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        build_loop(folder)
        rounds = [(*_ours(folder), *_peer(folder)) for _ in range(ROUNDS)]
    cost, rate, peer_cost, peer_rate = (sorted(column)[ROUNDS // 2] for column in zip(*rounds, strict=True))
    return [
        Figure("Cost of a recorded call, entry and exit", cost, peer_cost, "frida-trace", "ns", 1 / 40, True),
        Figure(
            "Calls per second into a finished capture", rate, peer_rate, "frida-trace", "calls/s", 20, False
        ),
    ]
