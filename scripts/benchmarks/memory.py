"""The most memory that the controller and the runner hold while they record 10 and 100 million calls."""

import contextlib
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from figures import Figure
from recording import build_loop, run_command


def _peaks(folder: Path, calls: int) -> dict[str, float]:
    """Record that many calls, and return the most megabytes that the controller and the runner each held."""
    peaks = {"controller": 0.0, "runner": 0.0}
    with tempfile.TemporaryDirectory(dir=folder) as store:
        run = subprocess.Popen(
            run_command(folder, calls, store), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while run.poll() is None:
            with contextlib.suppress(psutil.Error):
                controller = psutil.Process(run.pid)
                peaks["controller"] = max(peaks["controller"], controller.memory_info().rss / 1e6)
                for child in controller.children(recursive=True):
                    if "twinrun.runner" in child.cmdline():
                        peaks["runner"] = max(peaks["runner"], child.memory_info().rss / 1e6)
            time.sleep(0.02)
    assert run.returncode == 0
    return peaks


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as name:
        build_loop(Path(name))
        return [
            Figure(
                f"Recording {millions} million calls, the {part}'s memory", peak, 300, "the budget", "MB", 1
            )
            for millions in (10, 100)
            for part, peak in _peaks(Path(name), millions * 1_000_000).items()
        ]
