"""Suggests where a generator's counter is, from the words that `index: find` records behind its state."""

from collections import defaultdict
from itertools import islice

from twinrun.captures.log import EventLog
from twinrun.generators.calls import Generator, read_calls
from twinrun.probe.generators.field_names import AFTER, BEHIND_STATE

_DRAWS_LOOKED_AT = 2000
_LOW_32 = 0xFFFFFFFF


def suggest_counters(log: EventLog, generator: Generator) -> list[str]:
    """Return a sentence for each word that rose in every draw, or fell in every draw, as a counter would."""
    first_draw = log.hook(generator.having("draw")[0].hook)
    if not all(name in first_draw.fields for name in BEHIND_STATE):
        return []
    highest = generator.algorithm.highest_counter or _LOW_32
    suggestions = []
    for offset, changes in _changes_by_offset(log, generator).items():
        if any(max(before, after) > highest for before, after in changes):
            continue
        word, draws = f"The word at +{offset:#x}", f"all {len(changes):,} draws looked at"
        if all(after > before for before, after in changes):
            suggestions.append(f"{word} rose in {draws}: try `index: {offset:#x}`.")
        elif all(after < before for before, after in changes):
            suggestions.append(f"{word} fell in {draws}: try `left: {offset:#x}`.")
    if not suggestions:
        return [f"None of the four words behind the state of {generator.name} moved as a counter does."]
    return suggestions


def _changes_by_offset(log: EventLog, generator: Generator) -> dict[int, list[tuple[int, int]]]:
    """Return the value of each word behind the state before and after each draw, by its offset in the object."""
    end_of_state = (generator.state or 0) + (generator.algorithm.state_size or 0)
    changes = defaultdict(list)
    for call in islice(read_calls(log, generator.having("draw")), _DRAWS_LOOKED_AT):
        # A draw that renews the state also restarts the counter, so it says nothing of the counter's direction.
        if call.values["mark"] != call.values.get("mark" + AFTER):
            continue
        for name, offset in BEHIND_STATE.items():
            before, after = call.values[name], call.values.get(name + AFTER)
            if before is not None and after is not None:
                # Each field holds two words.
                changes[end_of_state + offset].append((before & _LOW_32, after & _LOW_32))
                changes[end_of_state + offset + 4].append((before >> 32, after >> 32))
    return changes
