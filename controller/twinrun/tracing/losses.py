"""Says which parts of a run were not traced, though they were meant to be."""

from collections.abc import Sequence

from twinrun.captures.note_kinds import ProgramNote, UntracedNote
from twinrun.tracing.recorded import LaneName, RecordedTrace
from twinrun.tracing.words import CLOSE, EXIT, LOST, OFFSET, starts_block
from twinrun.wording import at_tick, count

_LOOK_BACK = 64


def losses(traces: Sequence[RecordedTrace]) -> list[str]:
    """Return a sentence on each loss, once for all the runs that had it."""
    return list(dict.fromkeys(sentence for trace in traces for sentence in _losses_of(trace)))


def _losses_of(trace: RecordedTrace) -> list[str]:
    found = [f"Not traced: {note.what}." for note in trace.notes.of(UntracedNote)]
    found += [
        f"Not traced: {name}, which the target starts. To trace it, name it as `target: {{binary: …}}`."
        for name in _started_programs(trace)
    ]
    if trace.turned_away:
        found.append(
            f"{count(trace.turned_away, 'thread')} or processes were not followed, as there were too many."
        )
    for number, (name, lane) in enumerate(trace.lanes.items(), 1):
        marks = lane.marks() if trace.lost else ()
        position = next((mark.position for mark in marks if mark.word == LOST), None)
        if position is None and number == 1 and _stops_short(trace, name):
            position = lane.length
        if position is not None:
            blocks = [
                word for word in lane.words(position - _LOOK_BACK, position).tolist() if starts_block(word)
            ]
            where = f" after {trace.code.place(blocks[-1] & OFFSET)}" if blocks else ""
            tick = at_tick(trace.tick_at(name, position - 1))
            found.append(
                f"Thread {number} was lost{where}{tick}, so some of what it did next is not in the trace. "
                "An exception, a signal handler or a callback from the system can do that."
            )
    return found


def _started_programs(trace: RecordedTrace) -> list[str]:
    """Return the names of the other programs that the target started. A process's name begins with its parent's."""
    programs = trace.notes.of(ProgramNote)
    targets = tuple(f"{note.process}/" for note in programs if note.is_target)
    started = [note.process or "" for note in programs if not note.is_target]
    return [name.rpartition("/")[2].partition("#")[0] for name in started if name.startswith(targets)]


def _stops_short(trace: RecordedTrace, name: LaneName) -> bool:
    """Return whether a program exited by itself, and neither this thread nor another was followed to that point."""
    lane = trace.lanes[name]
    if trace.capture.run.ending.how != "exited" or lane.word(lane.length - 1) in (CLOSE, LOST):
        return False
    return not any(
        other.process == lane.process and other.word(other.length - 1) == EXIT
        for other in trace.lanes.values()
    )
