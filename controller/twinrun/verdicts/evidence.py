"""The few facts about each run that a verdict rests on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import floor

from twinrun.captures.capture import Capture
from twinrun.captures.faults import file_label, program_failed
from twinrun.diffing.results import result_faults, result_of
from twinrun.runner.job import Arm
from twinrun.runner.start_time import CLOCK_LAG
from twinrun.verdicts.counterparts import counterpart
from twinrun.verdicts.standard import FULL, Standard
from twinrun.verdicts.surroundings import Environment, Libraries, libraries_of

QUICK_SECONDS = 0.25
"""Runs that are shorter than this need not each have a second of their own to start in."""
_BYTES_A_SECOND = 100e6


@dataclass(frozen=True)
class Run:
    """What the rules need to know of one capture. Two runs agree if they have the same `result`."""

    name: str
    arm: Arm
    result: str
    started: float
    ended: float
    role: str = "main"
    faults: tuple[str, ...] = ()
    files: tuple[tuple[str, str | None], ...] = ()
    """The digests of the binary and the watched files."""
    pinned: bool = False
    """Whether any call was pinned."""
    replays: str | None = None
    """The logged run whose values were all that its pins used."""
    cost: float = 1.0
    """Its seconds, and one more for each 100 MB that it stores."""
    drawn: bool = True
    """Whether its arm was drawn by lot."""
    libraries: Libraries = frozenset()
    environment: Environment | None = None
    """Only a check reads this from the capture, and some captures lack it."""
    contents: str | None = None
    """The result without the outputs' links, empty folders and modes."""
    has_shapes: bool = True
    """Whether those were recorded. Format 1 has none."""
    program_failed: bool = False
    """Whether one of its faults is the program's own, such as a crash."""
    guest: str = "local"


def run_of(capture: Capture) -> Run:
    stored = sum(digest["size"] for digest in capture.run.files.values())
    return Run(
        name=capture.folder.name,
        arm=capture.arm if capture.request.instrument else "bare",
        result=result_of(capture),
        started=capture.run.started,
        ended=capture.run.ended,
        role=capture.request.role,
        faults=tuple(result_faults(capture)),
        files=tuple(sorted(capture.run.files_before.items())),
        pinned=any(rule.tally.pinned for rule in capture.tallies),
        replays=capture.request.pins.replays if capture.request.pins else None,
        cost=capture.run.seconds + stored / _BYTES_A_SECOND + 0.001,
        libraries=libraries_of(capture),
        contents=capture.contents,
        has_shapes=capture.shapes is not None,
        program_failed=program_failed(capture),
        guest=capture.request.guest,
    )


@dataclass(frozen=True)
class Evidence:
    """All that the verdict of a check may depend on."""

    runs: tuple[Run, ...]
    arms: tuple[Arm, ...]
    """The arms that the probe has."""
    history: tuple[Run, ...] = ()
    """Earlier sound runs with the fingerprint of one of `runs`."""
    has_control: bool = False
    changed: tuple[str, ...] = ()
    """Files that changed during the check."""
    standard: Standard = FULL
    source: Run | None = None
    """The stored run of the same workload whose values were all that the pins used."""
    guessed_waits: tuple[str, ...] = ()
    """The roles whose bare runs act after waiting for a time, where hooked runs wait for a hook."""
    absent: frozenset[str] = frozenset()
    """The guests that can take no more runs, because they have failed or someone else has them."""
    compares_events: bool = False
    """Whether events are an output of the main workload, so that its bare runs have only a part of a result."""

    def of(self, *arms: Arm, role: str = "main") -> list[Run]:
        """Return today's runs of one workload in these arms."""
        return [run for run in self.runs if run.arm in arms and run.role == role]

    def pinned_group(self) -> list[Run]:
        """Return the pinned runs, after today's logged run that they replay, which had the very same values."""
        pinned = self.of("pin")
        if not pinned:
            return []
        return [run for run in self.of("log") if run.name == pinned[0].replays] + pinned

    def stored(self, *arms: Arm, role: str = "main") -> list[Run]:
        """Return the earlier runs of one workload in these arms."""
        return [self.comparable(run) for run in self.history if run.arm in arms and run.role == role]

    def comparable(self, stored: Run) -> Run:
        """Give a run that recorded no shapes the result of today's runs with the same files."""
        return replace(stored, result=counterpart(stored, self.runs).result)


def results(runs: Iterable[Run]) -> list[str]:
    return [run.result for run in runs]


def agree(runs: Iterable[Run]) -> bool:
    return len(set(results(runs))) <= 1


def differing_files(runs: Iterable[Run]) -> list[str]:
    """Return those of the binary and the watched files that were not the same in all these runs."""
    files = [set(run.files) for run in runs]
    return sorted({file_label(name) for digests in files for name, _ in digests ^ files[0]})


def next_second(runs: Iterable[Run]) -> float:
    """Return the earliest time at which a program would see a later second than any of these runs saw."""
    return max((floor(run.ended) + 1 + 2 * CLOCK_LAG for run in runs), default=0.0)


def independent(runs: Iterable[Run]) -> list[Run]:
    """Return the runs without those that share their luck: that began in one second with another, and ran beside it.

    Very quick runs all count, since one guest would take them within a second too.
    """
    kept: list[Run] = []
    by_second: dict[int, list[Run]] = {}
    for run in runs:
        same_second = by_second.setdefault(floor(run.started), [])
        is_quick = run.ended - run.started < QUICK_SECONDS
        if is_quick or not any(_side_by_side(run, other) for other in same_second):
            kept.append(run)
            same_second.append(run)
    return kept


def _side_by_side(a: Run, b: Run) -> bool:
    return a.guest != b.guest and a.started < b.ended and b.started < a.ended


def apart(runs: list[Run]) -> bool:
    """Return whether some two of the runs had no second of the clock in common."""
    if not runs:
        return False
    last_start = max(floor(run.started - CLOCK_LAG) for run in runs)
    first_end = min(floor(run.ended) for run in runs)
    return last_start > first_end
