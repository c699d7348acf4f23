"""A sweep's throughput on 16 and 64 guests, each an sshd on loopback, beside that many times one guest's."""

import tempfile
from pathlib import Path

from figures import Figure
from loopback import loopback_guests

from twinrun.captures.capture import open_capture
from twinrun.sweeping.sweep import sweep

WAIT = 5
"""Seconds in each run. The guests share this machine's processors, which real ones would not."""
RUNS_EACH = 4
PROBE = f"""
command: [perl, -e, "print int rand 1e9; sleep {WAIT}"]
hooks:
  srand: {{at: Perl_drand48_init_r, fields: {{seed: arg1}}, pin: seed}}
"""


def _per_minute(folder: Path, guests: list[str]) -> float:
    """Return a sweep's runs a minute.

    Each guest counts from its first finished run to its last, so that connecting, which is paid once, is left out.
    """
    result = sweep(
        folder / "probe.yaml",
        RUNS_EACH * len(guests),
        repeats=0,
        guest=guests,
        captures=folder / str(len(guests)),
    )
    assert result.complete, result.judgement.reason
    ends: dict[str, list[float]] = {}
    for capture in map(open_capture, result.captures):
        ends.setdefault(capture.request.guest, []).append(capture.run.ended)
    per_second = 0.0
    for times in ends.values():
        if len(times) > 1:
            per_second += (len(times) - 1) / (max(times) - min(times))
    return 60 * per_second


def measure(sizes: tuple[int, ...] = (16, 64)) -> list[Figure]:
    with tempfile.TemporaryDirectory() as name, loopback_guests(max(sizes)) as names:
        folder = Path(name)
        (folder / "probe.yaml").write_text(PROBE)
        alone = _per_minute(folder, names[:1])
        return [
            Figure(
                f"Sweep throughput on {size} guests, each run waiting {WAIT} s",
                _per_minute(folder, names[:size]),
                size * alone,
                f"{size} times one guest",
                "runs a minute",
                0.9 if size == 16 else None,
                lower_is_better=False,
            )
            for size in sizes
        ]
