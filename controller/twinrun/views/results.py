"""Runs side by side, as the terminal and the reports both show them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from twinrun.captures.capture import Capture
from twinrun.captures.events import Event, read_events
from twinrun.captures.faults import faults
from twinrun.captures.log import EventLog
from twinrun.wording import count, short

_SEARCHED = 200
_SEED_WIDTH = 18
_CLOCK = re.compile("(?<!run)time|clock|tick|counter", re.I)


@dataclass(frozen=True)
class Twins:
    """The runs of one arm that have one result, or are all inconclusive."""

    arm: str
    """After `control`, for that workload."""
    captures: tuple[Capture, ...]
    result: str | None

    @property
    def outputs(self) -> str:
        return hashes(self.captures[0]) if self.result else "(inconclusive)"

    def seeds(self, width: int) -> str:
        """As many as fit. Only the first run and the last are read."""
        first, last = (_seeds(self.captures[at], width // 2 + 1) for at in (0, -1))
        if first != last:
            return "(differ)"
        shown = list(first)
        while len(text := " ".join(shown + ["..."] * (shown != first))) > width:
            shown.pop()
        return text


def twins(captures: Iterable[Capture]) -> list[Twins]:
    groups: dict[tuple[bool, str, str | None], list[Capture]] = {}
    for each in captures:
        control = each.request.role == "control"
        result = None if faults(each) else each.result
        groups.setdefault((control, each.arm, result), []).append(each)
    return [
        Twins(f"{'control ' * control}{arm}", tuple(group), result)
        for (control, arm, result), group in sorted(groups.items(), key=lambda item: item[0][:2])
    ]


def hashes(capture: Capture) -> str:
    digests = [digest["sha256"] for digest in capture.outputs.values()]
    if len(digests) > 2 or capture.shapes:
        return f"{capture.result[:10]} ({count(len(digests), 'file')})"
    return " ".join(digest[: 12 if len(digests) == 1 else 10] for digest in digests) or "(none)"


def _only_if_pinned(capture: Capture, event: Event) -> bool:
    """A `call` that was not made had no value."""
    return capture.arm == "pin" or "call" in event.fields


def _seeds(capture: Capture, most: int) -> list[str]:
    """The values of pinned fields or, failing those, of fields named `seed`. A clock's only if there is no other."""
    if not (instrument := capture.request.instrument):
        return []
    log = EventLog(capture)
    pinned: list[str] = []
    clocks: list[str] = []
    for hook in instrument["hooks"]:
        if pin := hook["pin"]:
            is_clock = pin["field"] != "seed" and _CLOCK.search(instrument["places"][hook["at"]]["text"])
            (clocks if is_clock else pinned).append(hook["name"])
    for hooks, field in ((pinned, "used"), (list(log.hooks), "seed"), (clocks, "used")):
        found = [
            short(each.fields[field], _SEED_WIDTH)
            for each in (islice(read_events(log, hooks), _SEARCHED) if hooks else ())
            if field in each.fields
            and (each.fields.get("pinned", True) or not _only_if_pinned(capture, each))
        ]
        if found:
            return found[:most]
    return []
