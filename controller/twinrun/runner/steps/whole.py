"""Makes sure that a run does not end in the middle of an output. An output that was cut short is no evidence."""

import time
from pathlib import Path
from typing import NamedTuple

from twinrun.runner.job import RunFailedError
from twinrun.runner.steps.drive import Drive
from twinrun.runner.steps.flush import flush_streams

_GRACE = 2.0
"""Seconds to wait for activity that may be endless: a stream that grows, or a process that outlives the program."""
_BLOCK = 4096
"""Runtimes write a full buffer in a multiple of this many bytes."""


class Stamp(NamedTuple):
    """What changes when a file is written."""

    size: int
    modified: int


Stamps = dict[Path, Stamp]


def stamps(paths: list[Path]) -> Stamps:
    """Return the stamp of each file. One that is gone, as it is for a moment while it is renamed, is left out."""
    found = {}
    for path in paths:
        try:
            status = path.stat()
        except OSError:
            continue
        found[path] = Stamp(status.st_size, status.st_mtime_ns)
    return found


def output_streams(drive: Drive) -> list[Path]:
    return [path for name, path in drive.streams.items() if name in drive.job["workload"]["outputs"]]


def wait_for_survivors(drive: Drive) -> None:
    """Wait for the processes that outlive the program, for as long as they could still write to an output.

    Any of them could open an output file later. A stream can be written only by one that holds it.
    """
    patience = min(time.monotonic() + _GRACE, drive.deadline)
    held: list[Path] = []

    def finished() -> bool:
        nonlocal held
        if not drive.process.pids():
            return True
        held = list(filter(drive.process.writing, drive.outputs.all_written() + output_streams(drive)))
        return not held and not drive.outputs.patterns and time.monotonic() >= patience

    def state() -> str:
        if not held:
            return (
                "a process that it started is still running, and could yet write an output file. "
                "Have that process end, raise `timeout`, or end the steps with `stop`"
            )
        return (
            f"a process that it started is still writing the output {_names(held)}, which would be cut short. "
            "Have that process end or print elsewhere, raise `timeout`, or end the steps with `stop`"
        )

    drive.until(finished, state, alive=False)


def complete_streams(drive: Drive, quiet: float) -> None:
    """Get all that a running program has printed into the streams that are outputs."""
    streams = output_streams(drive)
    try:
        _wait_for_pause(drive, streams, quiet)
        before = stamps(streams)
        reached = flush_streams(drive)
        if len(drive.process.pids()) > 1 and stamps(streams) == before:
            _wait_for_pause(drive, streams, quiet)  # What was flushed may be on its way through a pipe.
        if not drive.job["workload"].get("terminal"):
            _refuse_traces_of_buffers(drive, before, reached)
    except RunFailedError as error:
        raise RunFailedError(
            f"the output {_names(streams)} may be cut short: {error}. Have the program flush it, "
            "give it `terminal: true`, or let it exit in place of `stop`"
        ) from None


def _refuse_traces_of_buffers(drive: Drive, before: Stamps, reached: bool) -> None:
    """Raise if a stream looks as if the program still holds back a part of it.

    Some buffers cannot be flushed from outside, such as a static program's. `before` is how the streams were
    before the flush, and `reached` is whether the flush reached every process.
    """
    for path, stamp in stamps(list(before)).items():
        if stamp != before[path] or not drive.process.writing(path):
            continue
        if _ends_with_a_block(path, stamp.size):
            raise RunFailedError(f"it ends with a full buffer, at {stamp.size} bytes")
        if stamp.size == 0 and path == drive.streams["stdout"] and not reached:
            raise RunFailedError("it is empty, and the program's buffers cannot be flushed from outside")


def _wait_for_pause(drive: Drive, streams: list[Path], quiet: float) -> None:
    """Wait until nothing has been printed for `quiet` seconds. Give up soon on a program that never pauses."""
    last, since = stamps(streams), time.monotonic()
    patience = min(since + quiet + _GRACE, drive.deadline)

    def paused() -> bool:
        nonlocal last, since
        now = time.monotonic()
        if (current := stamps(streams)) != last:
            last, since = current, now
        return now >= min(since + quiet, patience) or not drive.process.pids()

    drive.until(paused, alive=False)


def _ends_with_a_block(path: Path, size: int) -> bool:
    """Return whether the file has a size that whole buffers would give it."""
    if size == 0:
        return False
    if size % _BLOCK == 0:
        return True
    # Windows' C library adds a carriage return to each line after it has filled the buffer.
    with path.open("rb") as file:
        returns = sum(chunk.count(b"\r") for chunk in iter(lambda: file.read(1 << 20), b""))
    return size > returns and (size - returns) % _BLOCK == 0


def closed_outputs(drive: Drive) -> Stamps:
    """Wait for a moment at which no output file is open for writing, and return how they were then."""
    held: list[Path] = []
    found: Stamps = {}

    def closed() -> bool:
        nonlocal found, held
        found = stamps(drive.outputs.all_written())
        held = list(filter(drive.process.writing, found)) if drive.process.pids() else []
        # A writer may have added its last bytes and closed the file since the first look.
        return not held and stamps(drive.outputs.all_written()) == found

    def state() -> str:
        return f"the output {_names(held or list(found))} is still open for writing. Add a step that has it closed"

    drive.until(closed, state, alive=False)
    return found


def changed_since(drive: Drive, closed: Stamps) -> str | None:
    """Return the run's fault if an output has changed since it was `closed`. Call it when every process is dead."""
    now = stamps(drive.outputs.all_written())
    changed = sorted(path for path in now.keys() | closed.keys() if now.get(path) != closed.get(path))
    if not changed:
        return None
    return (
        f"the output {_names(changed)} may be cut short: it was being written when the run ended. "
        "Add a step that waits for the last write, or give `stop` a longer `quiet`"
    )


def _names(paths: list[Path]) -> str:
    return ", ".join(path.name for path in paths)
