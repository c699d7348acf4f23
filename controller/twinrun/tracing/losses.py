"""Says which parts of a run were not traced, though they were meant to be."""

from collections.abc import Sequence

from twinrun.captures.note_kinds import UntracedNote
from twinrun.tracing.recorded import LaneName, RecordedTrace
from twinrun.tracing.words import CLOSE, EXIT, LOST, OFFSET, starts_block
from twinrun.wording import at_tick, count

_LOOK_BACK = 64


def losses(traces: Sequence[RecordedTrace]) -> list[str]:
    """Return a sentence on each loss, once for all the runs that had it."""
    return list(dict.fromkeys(sentence for trace in traces for sentence in _losses_of(trace)))


def _losses_of(trace: RecordedTrace) -> list[str]:
    found = [f"Not traced: {note.what}." for note in trace.notes.of(UntracedNote)]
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


def _stops_short(trace: RecordedTrace, name: LaneName) -> bool:
    """Return whether a program exited by itself, and neither this thread nor another was followed to that point."""
    lane = trace.lanes[name]
    if trace.capture.run.ending.how != "exited" or lane.word(lane.length - 1) in (CLOSE, LOST):
        return False
    return not any(
        other.process == lane.process and other.word(other.length - 1) == EXIT
        for other in trace.lanes.values()
    )
