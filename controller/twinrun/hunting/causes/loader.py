"""Names the random bytes that Linux hands to the loader, which a program can read from memory with no call."""

from collections.abc import Sequence
from typing import Any

from twinrun.compare.files import Difference
from twinrun.hunting.finding import Cause

HOOK: dict[str, Any] = {
    "at": "__libc_start_main",
    "fields": {"bytes": {"bytes": "loader_random", "size": "16"}},
    "pin": [{"field": "bytes", "seed": "25"}],
}
"""Pins those bytes before `main`. The C library has taken its own copies by then."""


def held_loader_bytes(differences: Sequence[Difference]) -> Cause:
    """Return the cause for differences that went away once those bytes were pinned."""
    seen = (
        "The random bytes that the kernel hands to the loader (AT_RANDOM): "
        "runs differ while those are left alone, and agree once they are pinned."
    )
    return Cause.at(differences, "loader", seen, "Keep the pin on `loader_random` in the probe.")
