"""The runs of a check side by side: grouped by arm and result, with their seeds."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice

from twinrun.captures.capture import Capture
from twinrun.captures.events import Event, read_events
from twinrun.captures.faults import faults
from twinrun.captures.log import EventLog
from twinrun.diffing.results import result_of
from twinrun.views.captures import hashes
from twinrun.views.section import Bar, BarPart, Block, Chart, Medium, Section, TableColumn, Text, TextTable
from twinrun.wording import count, in_hexadecimal, short

_TERMINAL_RESULTS = 4
"""The most results that the terminal lists for one arm."""
_SEEDS_WIDTH: dict[Medium, int] = {"terminal": 36, "page": 58}
_ONE_SEED_WIDTH = 18
_MOST_SEEDS = 30
_SEARCHED_EVENTS = 200
_COLOURS = 4
_CLOCK = re.compile("(?<!run)time|clock|tick|counter", re.I)
_COLUMNS = (
    TableColumn("arm"),
    TableColumn("runs", "number"),
    TableColumn("seeds", "code", optional=True),
    TableColumn("outputs", "code"),
    TableColumn("guests", only="page"),
)


@dataclass(frozen=True)
class Twins:
    """The runs of one arm that have one result, or are all inconclusive."""

    arm: str
    """The arm's name, after the word `control` if the runs are of that workload."""
    captures: tuple[Capture, ...]
    result: str | None
    """This is None for inconclusive runs."""

    @property
    def outputs(self) -> str:
        return hashes(self.captures[0]) if self.result else "(inconclusive)"

    @property
    def guests(self) -> str:
        return ", ".join(sorted({capture.request.guest for capture in self.captures}))

    @cached_property
    def seeds(self) -> list[object] | None:
        """Their first seeds, or None if those differ. Only the first run and the last are read."""
        seeds = _seeds(self.captures[0])[:_MOST_SEEDS]
        # A NaN equals nothing, so the values are compared as they are spelled.
        return seeds if repr(seeds) == repr(_seeds(self.captures[-1])[:_MOST_SEEDS]) else None

    def seeds_text(self, width: int, *, hexadecimal: bool) -> str:
        """Return as many of their seeds as fit in the width."""
        if self.seeds is None:
            return "(differ)"
        seeds = [short(seed, _ONE_SEED_WIDTH, hexadecimal=hexadecimal) for seed in self.seeds]
        text = " ".join(seeds)
        while len(text) > width:
            seeds.pop()
            text = " ".join([*seeds, "..."])
        return text


def twins(captures: Iterable[Capture]) -> list[Twins]:
    """Group the runs by arm and result. The control workload's come last."""
    groups: dict[tuple[str, str | None], list[Capture]] = {}
    for capture in sorted(captures, key=lambda capture: (capture.request.role == "control", capture.arm)):
        arm = f"control {capture.arm}" if capture.request.role == "control" else capture.arm
        result = None if faults(capture) else result_of(capture)
        groups.setdefault((arm, result), []).append(capture)
    return [Twins(arm, tuple(group), result) for (arm, result), group in groups.items()]


def side_by_side(captures: Sequence[Capture], medium: Medium) -> Section:
    """Return the table of the runs, and its chart. The medium decides how many rows and seeds fit."""
    groups = twins(captures)
    rows: list[list[object]] = []
    arms = [list(of_one_arm) for _, of_one_arm in groupby(groups, key=lambda group: group.arm)]
    most = _TERMINAL_RESULTS if medium == "terminal" else None
    hexadecimal = in_hexadecimal(group.seeds for arm in arms for group in arm[:most])
    for arm in arms:
        rows += _arm_rows(arm, medium, hexadecimal=hexadecimal)
    blocks: list[Block] = [TextTable(_COLUMNS, rows)]
    if captures and len(captures[0].outputs) == 2:
        blocks.append(Text(f"The outputs are {' and '.join(captures[0].outputs)}.", "faint"))
    return Section(blocks, title="The runs side by side", titled_in_terminal=False, chart=_chart(groups))


def _arm_rows(groups: list[Twins], medium: Medium, *, hexadecimal: bool) -> list[list[object]]:
    """Return a row for each result of one arm. The terminal names the arm once, and sums up the rarer results."""
    if medium == "page":
        return [_row(group, medium, hexadecimal=hexadecimal) for group in groups]
    rows = [_row(group, medium, hexadecimal=hexadecimal) for group in groups[:_TERMINAL_RESULTS]]
    for row in rows[1:]:
        row[0] = ""
    if rest := groups[_TERMINAL_RESULTS:]:
        rows.append(["", sum(len(group.captures) for group in rest), "", count(len(rest), "more result"), ""])
    return rows


def _row(group: Twins, medium: Medium, *, hexadecimal: bool) -> list[object]:
    seeds = group.seeds_text(_SEEDS_WIDTH[medium], hexadecimal=hexadecimal)
    return [group.arm, len(group.captures), seeds, group.outputs, group.guests]


def _chart(groups: Sequence[Twins]) -> Chart:
    """Return a bar for each arm, with a block for each run. The commonest shared results get a colour each."""
    runs = Counter(group.result for group in groups if group.result for _ in group.captures)
    shared = [result for result, number in runs.most_common(_COLOURS) if number > 1]
    colours = {None: "bad"} | {result: f"tone{number}" for number, result in enumerate(shared)}
    bars = []
    for arm, of_one_arm in groupby(groups, key=lambda group: group.arm):
        results = [group.result for group in of_one_arm for _ in group.captures]
        caption = f"{count(len(results), 'run')}, {count(len(set(results) - {None}), 'result')}"
        if None in results:
            caption += f", {results.count(None)} inconclusive"
        bars.append(Bar(arm, caption, [BarPart(1, colours.get(result, "once")) for result in results]))
    return Chart(bars, "Each block is a fresh process, and a colour is one result. Grey is any other.")


def _seeds(capture: Capture) -> list[object]:
    """Return the values of the pinned fields or, failing those, of fields named `seed`.

    A pinned clock's values are given only if there are no others.
    """
    instrument = capture.request.instrument
    if not instrument:
        return []
    pinned: list[str] = []
    clocks: list[str] = []
    for hook in instrument["hooks"]:
        if not hook["pin"]:
            continue
        place = instrument["places"][hook["at"]]["text"]
        if hook["pin"]["field"] != "seed" and _CLOCK.search(place):
            clocks.append(hook["name"])
        else:
            pinned.append(hook["name"])
    log = EventLog(capture)
    return (
        _values(capture, log, pinned, "used")
        or _values(capture, log, list(log.hooks), "seed")
        or _values(capture, log, clocks, "used")
    )


def _values(capture: Capture, log: EventLog, hooks: list[str], field: str) -> list[object]:
    """Return a field's values in the first events of these hooks."""
    if not hooks:
        return []
    events = islice(read_events(log, hooks), _SEARCHED_EVENTS)
    return [
        event.fields[field]
        for event in events
        if field in event.fields and not _was_passed_over(capture, event)
    ]


def _was_passed_over(capture: Capture, event: Event) -> bool:
    """Return whether a pin left this call alone in a pinned run, or a pin's `call` was not made."""
    if event.fields.get("pinned", True):
        return False
    return capture.arm == "pin" or "call" in event.fields
