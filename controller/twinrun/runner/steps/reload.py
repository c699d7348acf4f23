"""The steps with which one process gives several samples."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TypedDict

from twinrun.runner.job import STREAMS
from twinrun.runner.steps.basic import stop, wait_hook
from twinrun.runner.steps.drive import Drive


class _SampleEnd(TypedDict):
    """How far the run had got when a sample was kept. It is stored in the capture."""

    calls: dict[str, int]
    """How many times each hook had been entered."""
    streams: dict[str, int]
    """How many bytes each stream that is an output had."""


def keep_sample(drive: Drive, number: int, last: bool, quiet: float) -> None:
    """Store the outputs so far, and then remove them so that the next sample must write its own."""
    stop(drive, quiet)
    folder = drive.folder / "outputs" / "samples" / str(number)
    folder.mkdir(parents=True)
    drive.outputs.collect(folder)
    streams = _keep_streams(drive, folder, _previous_end(drive, number))
    instrument, rings = drive.job["instrument"], drive.rings
    assert instrument
    assert rings
    calls = {hook["name"]: rings.rows(hook["entry"]["ring"]) for hook in instrument["hooks"]}
    _end_file(drive, number).write_text(json.dumps(_SampleEnd(calls=calls, streams=streams)))
    if not last:
        drive.outputs.clear()


def _keep_streams(drive: Drive, folder: Path, previous: _SampleEnd) -> dict[str, int]:
    """Copy what was printed since the previous sample into `folder`, and return how long each stream is now."""
    lengths = {}
    for name in STREAMS:
        if name in drive.job["workload"]["outputs"]:
            with drive.streams[name].open("rb") as file:
                file.seek(previous["streams"].get(name, 0))
                (folder / name).write_bytes(file.read())
                lengths[name] = file.tell()
    return lengths


def wait_hook_again(drive: Drive, number: int, hook: str, count: int, bare: float) -> None:
    """Wait until the hook has fired `count` times since the sample before this one."""
    wait_hook(drive, hook, _previous_end(drive, number)["calls"][hook] + count, bare)


def _end_file(drive: Drive, number: int) -> Path:
    return drive.folder / "events" / f"sample-{number}.json"


def _previous_end(drive: Drive, number: int) -> _SampleEnd:
    """Return where the sample before this one ended."""
    if number == 0:
        return _SampleEnd(calls={}, streams={})
    end: _SampleEnd = json.loads(_end_file(drive, number - 1).read_bytes())
    return end


RELOAD_STEPS: dict[str, Callable[..., None]] = {
    step.__name__: step for step in (keep_sample, wait_hook_again)
}
