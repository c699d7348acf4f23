"""Suggests where a generator's counters are, from the words behind its state."""

from itertools import islice

from twinrun.captures.log import EventLog
from twinrun.generators.calls import Generator, read_calls
from twinrun.probe.generator_fields import AFTER, WORDS, behind_state

_CALLS = 2000
_WORD = 0xFFFFFFFF


def suggest_counters(log: EventLog, generator: Generator) -> list[str]:
    """A sentence for each word that rose, or fell, in every draw that did not twist."""
    fields = behind_state(generator.state or 0, generator.word_size)
    draws = generator.having("draw")
    if log.hook(draws[0].hook).entries.column(next(iter(fields))) is None:
        return []
    steps: dict[int, list[tuple[int, int]]] = {}
    for call in islice(read_calls(log, draws), _CALLS):
        for name, offset in fields.items():
            before, after = call.values[name], call.values.get(name + AFTER)
            if (
                before is not None
                and after is not None
                and call.values["mark"] == call.values["mark" + AFTER]
            ):
                for half in (0, 4):
                    old, new = before >> 8 * half & _WORD, after >> 8 * half & _WORD
                    steps.setdefault(offset + half, []).append((new - old, max(old, new)))
    found = [
        f"The word at +{offset:#x} {verb} in all {len(seen):,} draws looked at: try `{key}: {offset:#x}`."
        for offset, seen in steps.items()
        for key, verb, sign in (("index", "rose", 1), ("left", "fell", -1))
        if all(sign * step > 0 and value <= WORDS + 1 for step, value in seen)
    ]
    return found or [f"None of the four words behind the state of {generator.name} moved as a counter does."]
