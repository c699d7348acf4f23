"""One more fresh process in a sweep, locally and over SSH, beside Frida's bare spawn, attach and load."""

import statistics
import tempfile
import time
from pathlib import Path

import frida
from figures import Figure
from loopback import loopback_guests

from twinrun.sweeping.sweep import sweep

FEW, MANY = 5, 65
ROUNDS = 3
PROBE = Path(__file__).parents[2] / "configs" / "perl-rand.yaml"


def _floor() -> float:
    """Time Frida's spawn, attach and load of an empty script. Neither running the program nor ending it is counted."""
    began = time.perf_counter()
    pid = frida.spawn(["/usr/bin/perl", "-e", "print int rand 1e9"])
    frida.attach(pid).create_script("").load()
    seconds = time.perf_counter() - began
    frida.kill(pid)
    return seconds


def _one_more(guest: str) -> float:
    """Return the seconds that one more sample costs, from the difference between a long sweep and a short one."""

    def seconds(samples: int) -> float:
        with tempfile.TemporaryDirectory() as store:
            began = time.perf_counter()
            sweep(PROBE, samples, repeats=0, guest=guest, captures=store)
            return time.perf_counter() - began

    return (seconds(MANY) - seconds(FEW)) / (MANY - FEW)


def measure() -> list[Figure]:
    with loopback_guests() as (guest,):
        rounds = [
            (statistics.mean(_floor() for _ in range(20)), _one_more("local"), _one_more(guest))
            for _ in range(ROUNDS)
        ]
    floor, local, remote = (1000 * statistics.median(column) for column in zip(*rounds, strict=True))
    return [
        Figure("One more process in a sweep, locally", local, floor, "spawn, attach and load", "ms", 1.5),
        Figure("One more process in a sweep, over SSH", remote, floor, "spawn, attach and load", "ms", 2.5),
    ]
