"""The steps that work on every guest. Each takes its settings from the probe as keywords."""

import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from twinrun.runner.hooks.rings import Rings
from twinrun.runner.job import PRIVATE, Instrument, RunFailedError, Step
from twinrun.runner.steps import whole
from twinrun.runner.steps.drive import Drive
from twinrun.runner.wire import CHUNK

_RUN_LOG = f"{PRIVATE}/run.log"


def wait_hook(drive: Drive, hook: str, count: int, bare: float) -> None:
    """Wait until the hook has fired `count` times. The bare arm waits for `bare` seconds instead."""
    instrument, rings = drive.job["instrument"], drive.rings
    if not instrument or not rings:
        # No hook can fire in the bare arm, so time stands in for it.
        end = time.monotonic() + bare
        drive.deadline += bare
        drive.until(lambda: time.monotonic() >= end or drive.has_ended())
        return
    ring = _counted_ring(instrument, hook)
    drive.until(lambda: rings.rows(ring) >= count, lambda: f"it fired {rings.rows(ring)} times")


def _counted_ring(instrument: Instrument, hook: str) -> int:
    """Return the ring that has a row for each of the hook's calls, once all its fields are recorded."""
    found = next(candidate for candidate in instrument["hooks"] if candidate["name"] == hook)
    return (found["exit"] or found["entry"])["ring"]


def end_recording_at_last_call(steps: list[Step], instrument: Instrument, rings: Rings) -> None:
    """Tell the recorder at which call to end, if a `wait_hook` asks for that.

    The runner sees a count only some time after it is reached, so the recorder is told of it beforehand.
    """
    for step in steps:
        if step["do"] == "wait_hook" and step.get("ends_recording"):
            rings.end_at(_counted_ring(instrument, step["settings"]["hook"]), step["settings"]["count"])


def wait_output(drive: Drive, text: str) -> None:
    """Wait until the program prints the text on either stream, after all that earlier steps have matched there."""
    wanted = text.encode()
    searched = {name: drive.seen.get(name, 0) for name in drive.streams}

    def has_printed(name: str) -> bool:
        with drive.streams[name].open("rb") as file:
            while True:
                file.seek(searched[name])
                fresh = file.read(CHUNK + len(wanted))
                if len(fresh) < len(wanted):
                    return False
                if wanted in fresh:
                    drive.seen[name] = searched[name] + fresh.index(wanted) + len(wanted)
                    return True
                # The text may begin in the last few bytes, so those are searched again.
                searched[name] += len(fresh) - len(wanted) + 1

    drive.until(lambda: any(map(has_printed, drive.streams)))


def wait_file(drive: Drive, path: str, quiet: float) -> None:
    """Wait until the file has stayed as it is for `quiet` seconds, and nothing holds it open for writing."""
    last: whole.Stamps = {}
    since = time.monotonic()

    def is_whole() -> bool:
        nonlocal last, since
        ended = not drive.process.pids()
        try:
            now = whole.stamps(drive.outputs.written(path))
        except OSError:  # It is being renamed.
            now = {}
        if ended and not now:
            raise RunFailedError("the program ended without writing it")
        if now != last:
            last, since = now, time.monotonic()
            return False
        if not now or (time.monotonic() - since < quiet and not ended):
            return False
        # Asked last and seldom, since on Windows asking keeps a writer out for an instant.
        since = time.monotonic()
        if any(map(drive.process.writing, now)):
            return False
        # A writer may have added its last bytes and closed the file since the first look.
        return whole.stamps(list(now)) == now

    def state() -> str:
        if not last:
            return "it was not written"
        return (
            "it is still being written, and would be cut short. "
            "Add a step that has the program close it or exit, or raise `timeout`"
        )

    drive.until(is_whole, state, alive=False)


def wait_exit(drive: Drive) -> None:
    """End the program's input, and wait for it to exit."""
    drive.process.stdin.close()
    drive.until(drive.has_ended, alive=False)
    if not drive.process.crash():
        whole.wait_for_survivors(drive)


def send(drive: Drive, text: str) -> None:
    """Write the text to the program's input."""

    def write() -> None:
        rest = memoryview(text.encode())
        while rest:
            rest = rest[drive.process.stdin.write(rest) :]

    # A program that does not read would block the write past the deadline.
    pool = ThreadPoolExecutor(1)
    sent = pool.submit(write)
    pool.shutdown(wait=False)
    drive.until(sent.done, lambda: "the program is not reading its input", alive=False)
    if sent.exception():
        raise RunFailedError("the program has closed its input")


def run(drive: Drive, command: list[str]) -> None:
    """Run another command in the working directory, and fail unless it succeeds."""
    with (drive.folder / _RUN_LOG).open("ab") as output:
        try:
            child = subprocess.Popen(
                command,
                cwd=drive.directory,
                env=drive.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        except OSError as error:
            raise RunFailedError(f"cannot start it: {error.strerror}") from None
        try:
            drive.until(lambda: child.poll() is not None, alive=False)
        finally:
            child.kill()
            child.wait()
    if child.returncode != 0:
        raise RunFailedError(f"it exited with {child.returncode}; what it printed is in {_RUN_LOG}")


def sleep(drive: Drive, seconds: float) -> None:
    end = time.monotonic() + seconds
    drive.deadline += seconds
    drive.until(lambda: time.monotonic() >= end, alive=False)


def stop(drive: Drive, quiet: float) -> None:
    """Wait until the outputs are whole. The program is ended after the last step."""
    _wait_for_output_files(drive, quiet)
    if whole.output_streams(drive):
        whole.complete_streams(drive, quiet)


def _wait_for_output_files(drive: Drive, quiet: float) -> None:
    for pattern in drive.outputs.patterns:
        try:
            wait_file(drive, pattern, quiet)
        except RunFailedError as error:
            raise RunFailedError(f"waiting for the output {pattern}: {error}") from None


STEPS: dict[str, Callable[..., None]] = {
    step.__name__: step for step in (wait_hook, wait_output, wait_file, wait_exit, send, run, sleep, stop)
}
