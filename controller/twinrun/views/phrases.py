"""The sentences that the terminal and the reports share."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from twinrun.captures.request import PredictionsOnRecord
from twinrun.formats.base import Difference
from twinrun.wording import count


def odds(chance: float) -> str:
    return f"1 time in {1 / chance:,.0f}" if chance > 1e-9 else "less than 1 time in a billion"


def trust(confidence: Mapping[str, Any]) -> list[str]:
    """How much agreed, and how easily that could have been luck."""
    amount = f"{count(confidence['files'], 'file')} of {count(confidence['bytes'], 'byte')}"
    events = f", with {count(confidence['events'], 'event')} compared" * bool(confidence["events"])
    runs = confidence["runs"]
    who = (
        f"{runs - 1} pinned runs and the logged run that they replay"
        if confidence["replayed"]
        else f"{runs} runs"
    )
    lines = [f"{who} agree on {amount}{events}."]
    if confidence["coincidence"] is not None:
        lines.append(f"Pins that did nothing would look this good {odds(confidence['coincidence'])}.")
    if (rate := confidence["unseen_rate"]) is None:
        chance = odds(confidence["two_outcomes"])
        return [*lines, f"Two equally likely outcomes would look like this {chance}; --runs takes more."]
    return [*lines, f"A variation in {rate:.0%} of runs or more would have shown 19 times in 20."]


def where_runs_differ(
    differences: Sequence[Difference], outputs: Iterable[str], same_places: bool | None = None
) -> tuple[str, list[Difference]]:
    """A heading, and the differences without their file's name if the heading has it."""
    same = {None: "", True: ", and other pairs in the same places", False: ", and other pairs elsewhere"}[
        same_places
    ]
    for name in outputs:
        if all(each.path.startswith(f"{name}:") for each in differences):
            inside = [replace(each, path=each.path[len(name) + 1 :]) for each in differences]
            return f"Two runs differ in {name}{same}", inside
    return f"Two runs differ{same}", list(differences)


def tally(statuses: Iterable[str]) -> str:
    counts = Counter(statuses)
    return ", ".join(f"{counts[each]} {each}" for each in ("falsified", "held", "untested") if counts[each])


def provenance(record: PredictionsOnRecord, captures: int) -> str:
    """What shows that the predictions were made beforehand."""
    stated = f"Hashed into {count(captures, 'capture')} as {record.sha256[:12]}"
    if not record.commit:
        return f"{stated}; the probe is in no git commit."
    return f"{stated}; the probe is {'modified since' if record.modified else 'as in'} commit {record.commit[:10]}."


def headline(verdict: str, falsified: int) -> str:
    return verdict + f", with {count(falsified, 'prediction')} falsified" * bool(falsified)


def left_out(rows: int) -> str:
    return f"{count(rows, 'more row')} in the finding's JSON."
