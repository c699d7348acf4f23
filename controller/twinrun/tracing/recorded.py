"""The trace of one run, opened from its capture."""

from collections import Counter
from functools import cached_property
from typing import NamedTuple

from twinrun.captures.capture import Capture
from twinrun.captures.log import EventLog
from twinrun.captures.note_kinds import MemoryNote, ProgramNote, TracedNote
from twinrun.captures.notes import read_notes
from twinrun.runner.hooks.trace_chunks import BLOCKS_FILE, TRACE_FILE
from twinrun.runner.job import PRIVATE
from twinrun.tracing.code import Code
from twinrun.tracing.lanes import Lane, Mark, read_lanes
from twinrun.tracing.pointers import Memory
from twinrun.tracing.words import TICK


class LaneName(NamedTuple):
    """What makes a thread the same one in another run."""

    process: int
    first_word: int
    number: int
    """Its place among the threads of its process that begin with the same block."""


class RecordedTrace:
    """A run's lanes, with the code and the memory that their words and values refer to."""

    def __init__(self, capture: Capture) -> None:
        self.capture, self.notes = capture, read_notes(capture)
        modules = self.notes.of(TracedNote)
        architecture = next((note.arch for note in self.notes.of(ProgramNote) if note.is_target), "x64")
        self.code = Code(capture.file(f"{PRIVATE}/{BLOCKS_FILE}").read_bytes(), modules, architecture)
        ranges = [(int(start, 16), size) for note in self.notes.of(MemoryNote) for start, size in note.ranges]
        self.memory = Memory(ranges, modules)
        found = read_lanes(capture.file(f"{PRIVATE}/{TRACE_FILE}"), 4 if architecture == "ia32" else 8)
        self.turned_away, self.lost = found.turned_away, found.lost
        self.lanes: dict[LaneName, Lane] = {}
        alike: Counter[tuple[int, int]] = Counter()
        for lane in found.lanes:
            # A lane's first word is the mark that opens it.
            if lane.length > 1:
                beginning = lane.process, lane.word(1)
                self.lanes[LaneName(*beginning, alike[beginning])] = lane
                alike[beginning] += 1

    @cached_property
    def _log(self) -> EventLog:
        return EventLog(self.capture)

    def tick_at(self, name: LaneName, position: int) -> int | None:
        """Return the tick in which a thread was at this position, or None if no hook is the tick."""
        if self._log.tick_hook is None:
            return None
        lane = self.lanes[name]
        latest = next(lane.marks_back_from(position))
        if latest.word != TICK:
            # Another thread may make the ticks. Its marks are matched with this position by the clock.
            clock = lane.clock_at(position)
            marks = (mark for other in self.lanes.values() if other is not lane for mark in other.marks())
            latest = max(
                [latest, *(mark for mark in marks if mark.clock <= clock)], key=lambda mark: mark.clock
            )
        return self._tick_of(latest)

    def first_tick(self, name: LaneName) -> int:
        """Return the position of a thread's first mark in any tick, or 0 if it has none."""
        marks = self.lanes[name].marks() if self._log.tick_hook else ()
        return next((mark.position for mark in marks if self._tick_of(mark) >= 0), 0)

    def _tick_of(self, mark: Mark) -> int:
        tick = self._log.tick_at(mark.calls - 1) if mark.calls else None
        return -1 if tick is None else tick
