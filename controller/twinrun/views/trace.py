"""How a trace is shown."""

from collections.abc import Sequence

from twinrun.captures.capture import Capture
from twinrun.diffing.results import result_faults
from twinrun.tracing.finding import Parting, SetAside, TraceFinding
from twinrun.tracing.recheck import recheck_trace
from twinrun.tracing.result import TraceResult
from twinrun.verdicts.recheck import Recheck
from twinrun.views.finding_view import FindingView
from twinrun.views.section import Block, Medium, Section, TableColumn, Text, TextTable
from twinrun.wording import at_tick, capture_name, count

_TERMINAL_FRAMES = 8
_INDENT = "  "


class TraceView(FindingView[TraceResult, TraceFinding]):
    finding_type = TraceFinding

    def sections(self, finding: TraceFinding, captures: Sequence[Capture], medium: Medium) -> list[Section]:
        sections = []
        if finding.parting:
            blocks = [*_place(finding.parting), _sides(finding.parting, finding), _stack(finding.parting)]
            sections.append(Section(blocks, title="Where they part"))
        if finding.branch:
            blocks = [*_place(finding.branch), _sides(finding.branch, finding)]
            sections.append(Section(blocks, title="The first branch that differs as a result"))
        if finding.at_start:
            blocks = [*_place(finding.at_start), _sides(finding.at_start, finding)]
            sections.append(Section(blocks, title="Where the setting first shows, as the program starts"))
        sections.append(Section([_earlier(finding.earlier)], title="Other values that differed before it"))
        if finding.set_aside:
            sections.append(Section(_set_aside(finding.set_aside), title="Set aside as harmless"))
        return sections

    def recheck(self, recheck: Recheck[TraceFinding]) -> None:
        recheck_trace(recheck)

    def failed_run(self, result: TraceResult) -> Capture | None:
        return next((capture for capture in result.captures if result_faults(capture)), None)

    def pointers(self, result: TraceResult) -> list[Text]:
        return [Text(f"Coverage: {path}") for path in result.coverage]


VIEW = TraceView()


def _place(parting: Parting) -> list[Block]:
    thread = f", in thread {parting.thread}" if parting.thread > 1 else ""
    code = f"{parting.comparison}; {parting.instruction}" if parting.comparison else parting.instruction
    place = f"{parting.address} in {parting.function}{at_tick(parting.tick)}{thread}"
    lines: list[Block] = [Text(f"{place}:  ", code=code, lead=_INDENT)]
    if parting.value:
        what = "result" if parting.value == "ret" else parting.value
        lines.append(
            Text(
                f"The {what} of this call to {parting.callee or parting.imported or 'a library'} differs.",
                lead=_INDENT,
            )
        )
    return lines


def _sides(parting: Parting, finding: TraceFinding) -> TextTable:
    columns = [
        TableColumn("outcome", "code"),
        TableColumn("runs", "number"),
        TableColumn(parting.kind, "code"),
        TableColumn("as in", "code"),
    ]
    rows = [
        [side.outcome, len(finding.outcomes.get(side.outcome, ())), side.did, capture_name(side.capture)]
        for side in parting.sides
    ]
    return TextTable(columns, rows, indent=_INDENT)


def _earlier(values: Sequence[Parting]) -> TextTable:
    headings = ("call", "in", "value", "one run", "the other")
    rows = [[each.address, each.function, each.value, *(side.did for side in each.sides)] for each in values]
    return TextTable([TableColumn(heading, "code") for heading in headings], rows, indent=_INDENT)


def _stack(parting: Parting) -> TextTable:
    columns = [TableColumn("called from", "code"), TableColumn("in", "code")]
    rows = list(zip(parting.stack, parting.stack_functions, strict=True))
    return TextTable(columns, rows, terminal_rows=_TERMINAL_FRAMES, indent=_INDENT)


def _set_aside(aside: SetAside) -> list[Block]:
    if not aside.differences:
        return [
            Text(
                f"Nothing: runs with the same outcome agree in all {aside.steps:,} steps before this.",
                lead=_INDENT,
            )
        ]
    sentence = (
        f"{count(aside.differences, 'difference')} at {count(aside.places, 'place')}, which runs with the same outcome "
        f"have too. The two runs were out of step for {aside.skipped:,} of {aside.steps:,} steps."
    )
    columns = [
        TableColumn("place", "code"),
        TableColumn("in", "code", optional=True),
        TableColumn("differences", "number"),
    ]
    rows = [[each.place, each.function, each.differences] for each in aside.noisiest]
    return [Text(sentence, lead=_INDENT, wrap=True), TextTable(columns, rows, indent=_INDENT)]
