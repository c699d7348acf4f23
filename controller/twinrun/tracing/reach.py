"""Notices two settings that differ in how much of the program was traced, which comparing their lanes cannot show."""

from collections.abc import Sequence

from twinrun.tracing.recorded import RecordedTrace
from twinrun.verdicts.judgement import Judgement
from twinrun.wording import count


def unequal_reach(
    first: Sequence[RecordedTrace], second: Sequence[RecordedTrace], within: str | None
) -> Judgement | None:
    """Return a verdict if the number of calls of the `within` hook, or of traced threads, follows the setting."""
    if within:
        ours, theirs = ({each.capture.calls.get(within, 0) for each in traces} for traces in (first, second))
        if _follows_setting(ours, theirs):
            return Judgement(
                "inconclusive",
                f"The settings part outside {within}: it is called {count(min(ours), 'time')} "
                f"under one and {count(min(theirs), 'time')} under the other.",
                "Leave out --within, or name the hook of a function that calls it.",
            )
    ours, theirs = ({len(each.lanes) for each in traces} for traces in (first, second))
    if _follows_setting(ours, theirs):
        return Judgement(
            "inconclusive",
            f"The settings part outside the traced code: it runs in {count(min(ours), 'thread')} "
            f"under one and {count(min(theirs), 'thread')} under the other.",
            "Trace more: leave out --within, or name a library with --module.",
        )
    return None


def _follows_setting(ours: set[int], theirs: set[int]) -> bool:
    """Return whether one setting always has the same number, and the other never has it."""
    return ours.isdisjoint(theirs) and min(len(ours), len(theirs)) == 1
