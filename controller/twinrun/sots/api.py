"""The functions of twinrun's Python API that read the game's turn commands."""

from collections.abc import Iterator
from pathlib import Path

from twinrun.captures.opening import CaptureOrPath, opened
from twinrun.sots.batches import CommandBatch, read_batches
from twinrun.sots.counter import CounterCheck, check_counter


def batches(capture: CaptureOrPath, *, layouts: Path | str | None = None) -> Iterator[CommandBatch]:
    """Return the capture's batches of commands. There are none unless its probe declares `commands`."""
    return read_batches(opened(capture, layouts))


def check_commands(capture: CaptureOrPath, *, layouts: Path | str | None = None) -> CounterCheck | None:
    """Check that the commands account for the rise of the saves' counter. Return None if no counter is declared."""
    return check_counter(opened(capture, layouts))
