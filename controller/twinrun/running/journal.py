"""Remembers the runs of a check or a hunt while it lasts, so that the same command resumes after an interruption.

Both decide what to run from the results so far and one seed alone. To resume, they begin again with that seed, and
get the runs that they had from the journal.
"""

import contextlib
import random
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import msgspec

from twinrun import __version__, folders
from twinrun.captures.capture import Capture, open_capture
from twinrun.captures.faults import faults
from twinrun.captures.store import Store
from twinrun.errors import UsageError
from twinrun.probe.plan import Plan, digest_of
from twinrun.progress import Notice, Progress, quiet
from twinrun.runner import durable, lock
from twinrun.running.order import Order
from twinrun.running.scheduler import Scheduler
from twinrun.running.scratch import ScratchStore, is_scratch_folder, scratch_folder
from twinrun.running.setup_digest import setup_of
from twinrun.verdicts.surroundings import differing_libraries, environment_of, libraries_of, variables_unlike
from twinrun.wording import count

T = TypeVar("T")
RESUMABLE_SECONDS = 24 * 3600
"""For how long after its last run a command can be resumed."""


class _JournalFile(msgspec.Struct):
    scratch: str
    seed: int
    runs: dict[str, str] = {}
    """The folder of each sound run, by what was asked for and how often that had been asked before."""


class _OutdatedError(Exception):
    """A fresh run is no twin of the runs from before the interruption. The argument says what has changed."""


class Journal:
    """Takes a command's runs in rounds. With no `path`, it remembers nothing."""

    def __init__(self, kind: str, path: Path | None = None, trials_in: Store | None = None) -> None:
        self._path = path
        stored = _read(path) if path else None
        self._file = stored or _JournalFile(
            str(scratch_folder(kind, trials_in)), random.SystemRandom().getrandbits(32)
        )
        self._seeds = random.Random(self._file.seed)
        self._fresh: set[tuple[str, str]] = set()
        """The guest and the role of each run that was taken since the interruption."""
        self._last_reused: tuple[Scheduler, Order] | None = None
        self._asked: Counter[str] = Counter()
        self._earlier = _still_whole(self._file.runs)
        self.resumed = list(self._earlier.values())
        """The runs from before the interruption."""

    @property
    def scratch(self) -> Path:
        """The folder for the command's trial runs, which stays the same when it resumes."""
        return Path(self._file.scratch)

    def draw_seed(self) -> int:
        """Return a seed for drawing lots. A command that resumes gets the same ones again."""
        return self._seeds.getrandbits(32)

    def pending(self) -> list[Capture]:
        """Return the runs from before the interruption that have not been asked for again yet."""
        return list(self._earlier.values())

    def give_up_pending(self) -> list[Capture]:
        """Return the pending runs. No later order will be answered with one of them."""
        pending, self._earlier = self.pending(), {}
        return pending

    def has_fresh_run(self, guest: str, role: str) -> bool:
        """Return whether that workload has run on that guest since the interruption, which shows today's program."""
        return (guest, role) in self._fresh

    def require_fresh_run(self) -> None:
        """If all the command's runs were old, take the last again, to see whether the program has changed."""
        while self._last_reused and not self._fresh:
            scheduler, order = self._last_reused
            self.take_round(scheduler, [order])

    def take_round(
        self, scheduler: Scheduler, orders: Sequence[Order], progress: Progress = quiet
    ) -> list[Capture]:
        """Return the capture of each order, once all are there. So nothing depends on which run finishes first.

        A round that is interrupted is not remembered at all, since the runs that it has are the quick ones.
        """
        keys = {order: self._key_for(order) for order in orders}
        captures = {
            order: _in_store_of(order, self._earlier.pop(key))
            for order, key in keys.items()
            if key in self._earlier
        }
        if captures:
            self._last_reused = (scheduler, next(iter(captures)))
        try:
            fresh = dict(scheduler.take_round([order for order in orders if order not in captures], progress))
        except BaseException:
            scheduler.stop()  # No run may still be writing when the scratch store is emptied.
            raise
        for capture in fresh.values():
            if changed := _changed_since(self.resumed, capture):
                raise _OutdatedError(changed)
        self._remember({keys[order]: capture for order, capture in fresh.items()})
        captures |= fresh
        return [captures[order] for order in orders]

    def _key_for(self, order: Order) -> str:
        plan = order.plan
        instrument = order.pins.instrument if order.pins and order.arm == "pin" else plan.instrument
        setup = f"{order.store.root.absolute()}/{plan.role}/{setup_of(plan.workload, order.arm, instrument)}"
        self._asked[setup] += 1
        return digest_of([setup, self._asked[setup]])

    def _remember(self, fresh: dict[str, Capture]) -> None:
        """Add the fresh runs of a whole round, by their keys."""
        self._fresh |= {(capture.request.guest, capture.request.role) for capture in fresh.values()}
        sound = {key: capture for key, capture in fresh.items() if not faults(capture, pins=False)}
        if self._path and sound:
            self._file.runs |= {key: str(capture.folder.absolute()) for key, capture in sound.items()}
            # A full disk here should cost the chance to resume, and no more.
            with contextlib.suppress(OSError):
                durable.write_bytes(self._path, msgspec.json.encode(self._file))


def identity_of(plans: Iterable[Plan], store: Store, scheduler: Scheduler, *options: object) -> str:
    """Return a digest of all that makes two commands the same one."""
    setups = [setup_of(plan.workload, "log", plan.instrument) for plan in plans]
    return digest_of(
        [__version__, setups, str(store.root.absolute()), scheduler.guests, list(map(str, options))]
    )


def resuming(
    kind: str, identity: str, work: Callable[[Journal], T], progress: Progress, trials_in: Store | None = None
) -> T:
    """Do the work with the journal of the command that has this identity.

    The journal stays if the work is interrupted or a guest fails. If the program has changed since, the work
    begins again with an empty one. Trial runs lie in the store `trials_in`, if one is given.
    """
    folder = folders.state() / "unfinished"
    folder.mkdir(exist_ok=True)
    _drop_expired(folder)
    path = folder / f"{kind}-{identity[:24]}.json"
    held = lock.try_lock(path.with_suffix(".lock"))
    if held is None:  # The same command is running elsewhere, and its runs are its own.
        return _with_journal(Journal(kind, None, trials_in), None, work, progress)
    try:
        with held:
            journal = Journal(kind, path, trials_in)
            if journal.resumed:
                progress(
                    Notice(f"Resuming an interrupted {kind}, with its {count(len(journal.resumed), 'run')}.")
                )
            try:
                return _with_journal(journal, path, work, progress)
            except _OutdatedError as changed:
                progress(
                    Notice(f"The {kind} begins again, because {changed} changed after the interruption.")
                )
                return _with_journal(Journal(kind, path, trials_in), path, work, progress)
    finally:
        if not path.exists():
            with contextlib.suppress(OSError):
                path.with_suffix(".lock").unlink()


def _with_journal(journal: Journal, path: Path | None, work: Callable[[Journal], T], progress: Progress) -> T:
    """Do the work, and then forget its journal and its trial runs, unless it can be resumed."""
    over = False
    try:
        result = work(journal)
        journal.require_fresh_run()
        over = True
        return result
    except (UsageError, _OutdatedError):
        over = True
        raise
    finally:
        if over or path is None or not path.exists():
            _forget(journal.scratch, path)
        else:
            trials = ScratchStore(journal.scratch)
            where = f" Its trial runs are kept in {trials.root}." if trials.folders() else ""
            progress(Notice(f"The same command will resume from here, within a day.{where}"))


def _forget(scratch: Path, path: Path | None) -> None:
    if path:
        path.unlink(missing_ok=True)
    ScratchStore(scratch).close()


def _drop_expired(folder: Path) -> None:
    """Forget the commands that were interrupted too long ago."""
    for path in folder.glob("*.json"):
        with contextlib.suppress(OSError):
            if time.time() - path.stat().st_mtime < RESUMABLE_SECONDS:
                continue
            if held := lock.try_lock(path.with_suffix(".lock")):
                with held:
                    if stored := _read(path):
                        _forget(Path(stored.scratch), path)
                    path.unlink(missing_ok=True)
                path.with_suffix(".lock").unlink()


def _read(path: Path) -> _JournalFile | None:
    """Return what a journal's file says, or None if it is missing or damaged."""
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=_JournalFile)
    except (OSError, msgspec.DecodeError):
        return None
    # The scratch folder will be emptied, so it must be one that twinrun could have chosen.
    return stored if is_scratch_folder(Path(stored.scratch)) else None


def _still_whole(runs: dict[str, str]) -> dict[str, Capture]:
    """Open the runs. Those that have since been deleted or damaged are left out, and so are taken again."""
    opened = {}
    for key, folder in runs.items():
        with contextlib.suppress(UsageError):
            capture = open_capture(Path(folder))
            if not any(map(capture.file_problem, capture.run.files)):
                opened[key] = capture
    return opened


def _in_store_of(order: Order, capture: Capture) -> Capture:
    """Return the capture with its path spelt as the order's store is, like those of the fresh runs."""
    return replace(capture, folder=order.store.root / capture.folder.name)


def _changed_since(resumed: list[Capture], fresh: Capture) -> str | None:
    """Name what sets a fresh run apart from the resumed runs on its guest, or return None if nothing does."""
    where = (fresh.request.guest, fresh.request.role)
    there = [capture for capture in resumed if (capture.request.guest, capture.request.role) == where]
    if not there:
        return None
    if any(capture.run.files_before != fresh.run.files_before for capture in there):
        return "the binary or a watched file"
    if any(differing_libraries(libraries_of(capture), libraries_of(fresh)) for capture in there):
        return "a library"
    if variables := variables_unlike(environment_of(fresh), list(map(environment_of, there))):
        return f"the environment ({', '.join(variables)})"
    return None
