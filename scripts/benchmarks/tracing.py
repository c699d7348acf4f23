"""A traced block beside Stalker's own block events, and the comparison of two long traces beside hashing them.

Stalker's events are thrown away, while a trace is stored. So a block is timed three ways: in the traced thread
alone, by the program's clock, which storing slows where cores are few, and until the run is over. The floor for
the second is writing the trace to a file as it is, which the runner must do while the compressor lags behind.

Give a number of blocks to try it at a smaller size: `python tracing.py 10000000`.
"""

import hashlib
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from typing import NamedTuple

import frida
import numpy as np
from figures import Figure

from twinrun.captures.capture import Capture
from twinrun.captures.store import Store
from twinrun.probe.load import load_probe
from twinrun.progress import quiet
from twinrun.running.guest_choice import GuestChoice
from twinrun.standin.build import compile_c
from twinrun.tracing.locating import compare_traces
from twinrun.tracing.recorded import RecordedTrace
from twinrun.tracing.taking import Runs, make_setting
from twinrun.tracing.words import BLOCK, KIND, RESULT

BLOCKS, TRIAL_TURNS = 100_000_000, 10_000
PROBE = """
vars: {turns: 1, setting: 0}
command: [./blocks, "${turns}", "${setting}"]
inputs: [blocks]
hooks: {work: work}
"""
BLOCK_EVENTS = """
Interceptor.attach(Process.mainModule.enumerateSymbols().find(({ name }) => name === "work").address, {
  onEnter() { Stalker.follow({ events: { block: true }, onReceive() {} }); },
  onLeave() { Stalker.unfollow(); },
});
Stalker.trustThreshold = 0;
Stalker.queueCapacity = 1 << 22;
Stalker.queueDrainInterval = 20;
"""


class _Cost(NamedTuple):
    """The nanoseconds that the program measured for each block."""

    in_thread: float
    by_clock: float


def _cost(printed: bytes, blocks: float) -> _Cost:
    return _Cost(*(float(number) / blocks for number in printed.split()))


def _traced(folder: Path, turns: int, settings: int) -> list[Capture]:
    """Take one traced run of each of so many settings, which differ only in their last call."""
    probes = [
        load_probe(folder / "probe.yaml", {"turns": str(turns), "setting": str(n)}) for n in range(settings)
    ]
    made, store = [make_setting(probe, "", "work", ()) for probe in probes], Store(folder / "captures")
    with GuestChoice().scheduler("a benchmark", [each.plan for each in made], store) as scheduler:
        Runs(made, scheduler, store, quiet).take(traced=1, untraced=0)
    return [each.traced[0] for each in made]


def _count_and_hash(capture: Capture) -> tuple[int, float]:
    """Return how many blocks a trace has, and the processor seconds that hashing it takes, once inflated."""
    (lane,) = RecordedTrace(capture).lanes.values()
    blocks, position, spent, digest = 0, 0, 0.0, hashlib.sha256()
    while position < lane.length:
        stretch = lane.from_(position)
        blocks += int(np.isin(stretch.words & KIND, (BLOCK, RESULT)).sum())
        began = time.process_time()
        digest.update(stretch.words.data)
        digest.update(stretch.rows.view(np.uint8).data)
        spent += time.process_time() - began
        position += len(stretch.words)
    return blocks, spent


def _seconds_to_write(capture: Capture) -> float:
    """Return the processor seconds that writing a trace to a file takes, with no compression."""
    (lane,) = RecordedTrace(capture).lanes.values()
    position, spent = 0, 0.0
    with tempfile.TemporaryFile(dir=capture.folder.parent) as file:
        while position < lane.length:
            stretch = lane.from_(position)
            began = time.process_time()
            file.writelines((stretch.words.data, stretch.rows.view(np.uint8).data))
            spent += time.process_time() - began
            position += len(stretch.words)
    return spent


def _with_block_events(folder: Path, turns: int) -> bytes:
    """Return what the program prints while Stalker reports its blocks itself."""
    device, printed = frida.get_local_device(), []
    device.on("output", lambda _pid, _descriptor, data: printed.append(data))
    pid = device.spawn([str(folder / "blocks"), str(turns), "0"], stdio="pipe")
    script = device.attach(pid).create_script(BLOCK_EVENTS)
    script.load()
    device.resume(pid)
    while not b"".join(printed).endswith(b"\n"):
        time.sleep(0.05)
    return b"".join(printed)


def _compare(captures: list[Capture]) -> float:
    """Find where two traces part, and return the processor seconds that took."""
    began = time.process_time()
    found = compare_traces([RecordedTrace(each) for each in captures], ["a", "b"], is_final=True).located
    assert found
    assert (found.parting.mine, found.parting.theirs) == (0, 1)
    return time.process_time() - began


def measure(blocks_wanted: int = BLOCKS) -> list[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source = Path(__file__).with_name("programs") / "blocks.c"
        compile_c([source], folder / "blocks", "native", ["-O2", "-rdynamic", "-fPIC", "-pie"])
        (folder / "probe.yaml").write_text(PROBE)
        turns = blocks_wanted * TRIAL_TURNS // _count_and_hash(_traced(folder, TRIAL_TURNS, 1)[0])[0]
        began = time.perf_counter()
        captures = _traced(folder, turns, 2)
        seconds_each = (time.perf_counter() - began) / len(captures)
        blocks, hashing = _count_and_hash(captures[0])
        ours = min(_cost(each.output("stdout").read_bytes(), blocks) for each in captures)
        events = min(_cost(_with_block_events(folder, turns), blocks) for _ in captures)
        writing = _seconds_to_write(captures[0]) * 1e9 / blocks
        whole_run = seconds_each * 1e9 / blocks
        comparing = min(_compare(captures) for _ in range(2))
        tracemalloc.start()
        _compare(captures)
        memory = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        stored = sum(digest["size"] for digest in captures[0].run.files.values()) / 1e6
    two = f"Two traces of {blocks / 1e6:.0f} million blocks"
    peer = "Stalker's `block` events, not stored"
    return [
        Figure("A traced block, in its thread's time", ours.in_thread, events.in_thread, peer, "ns", 1 / 5),
        Figure("A traced block, by the program's clock", ours.by_clock, events.by_clock, peer, "ns", 1 / 5),
        Figure("The same", ours.by_clock, writing, "writing it to a file, uncompressed", "ns", None),
        Figure(
            "A traced block, with the whole run and its storing", whole_run, events.by_clock, peer, "ns", None
        ),
        Figure(f"{two}, compared", comparing, 2 * hashing, "hashing them", "s", 3),
        Figure(f"{two}, the comparison's memory", memory, 300, "the budget", "MB", 1),
        Figure(f"{two}, each one stored", stored, 100, "the budget", "MB", 1),
    ]


if __name__ == "__main__":
    for figure in measure(int(sys.argv[1])):
        print(figure, figure.ratio)
