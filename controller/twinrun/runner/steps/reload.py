"""The steps with which one process gives several samples."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from twinrun.runner.job import STREAMS
from twinrun.runner.steps.basic import stop, wait_hook
from twinrun.runner.steps.drive import Drive


def keep_sample(drive: Drive, number: int, last: bool, quiet: float) -> None:
    """Stores the outputs so far, then removes them so that the next sample must write its own."""
    stop(drive, quiet)
    folder = drive.folder / "outputs" / "samples" / str(number)
    folder.mkdir(parents=True)
    drive.workspace.collect(folder)
    before, streams = _marks(drive, number - 1)["streams"], {}
    for name in set(STREAMS).intersection(drive.job["workload"]["outputs"]):
        with drive.streams[name].open("rb") as file:
            file.seek(before.get(name, 0))
            (folder / name).write_bytes(file.read())
            streams[name] = file.tell()
    instrument, rings = drive.job["instrument"], drive.rings
    assert instrument
    assert rings
    calls = {hook["name"]: rings.rows(hook["entry"]["ring"]) for hook in instrument["hooks"]}
    _marks_file(drive, number).write_text(json.dumps({"calls": calls, "streams": streams}))
    if not last:
        drive.workspace.clear_outputs()


def wait_hook_again(drive: Drive, number: int, hook: str, count: int, bare: float) -> None:
    wait_hook(drive, hook, _marks(drive, number - 1)["calls"][hook] + count, bare)


def _marks_file(drive: Drive, number: int) -> Path:
    return drive.folder / "events" / f"sample-{number}.json"


def _marks(drive: Drive, number: int) -> dict[str, Any]:
    return dict(json.loads(_marks_file(drive, number).read_bytes())) if number >= 0 else {"streams": {}}


RELOAD_STEPS: dict[str, Callable[..., None]] = {
    step.__name__: step for step in (keep_sample, wait_hook_again)
}
