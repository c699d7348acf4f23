"""How a hunt is shown."""

from collections import Counter
from collections.abc import Iterable, Sequence

from twinrun.captures.capture import Capture
from twinrun.hunting.finding import HuntFinding, HuntInput
from twinrun.hunting.recheck import recheck_hunt
from twinrun.hunting.result import HuntResult
from twinrun.verdicts.recheck import Recheck
from twinrun.views.check import trust
from twinrun.views.differences import difference_table, where_runs_differ
from twinrun.views.finding_view import FindingView
from twinrun.views.section import Medium, Section, TableColumn, Text, TextTable
from twinrun.views.side_by_side import side_by_side
from twinrun.views.trace import VIEW as TRACE_VIEW
from twinrun.wording import count

_TERMINAL_DIFFERENCES = 6
_TERMINAL_INPUTS = 20
_INPUT_COLUMNS = (
    TableColumn("input", only="terminal"),
    TableColumn("function", "code", only="page"),
    TableColumn("called from", "code", only="page"),
    TableColumn("kind"),
    TableColumn("calls", "number"),
)


class HuntView(FindingView[HuntResult, HuntFinding]):
    finding_type = HuntFinding

    def sections(self, finding: HuntFinding, captures: Sequence[Capture], medium: Medium) -> list[Section]:
        pinned_by = []
        if finding.written and finding.inputs:
            pinned_by.append(Text(f"The probe that pins them is {finding.written}.", only="page"))
        ruled_out = TextTable(_INPUT_COLUMNS, list(map(_input_cells, finding.ruled_out)))
        sections = [
            Section([*pinned_by, _moves_table(finding.inputs)], title="What differs between processes"),
            Section(
                [_moves_table(finding.latent)],
                title="Also pinned, as they would differ on another day or a slower machine",
            ),
            Section(_bullets(cause for cause in finding.causes if cause.held), title="Also held still"),
            Section(
                [difference_table(finding.differences, _TERMINAL_DIFFERENCES)], title="What still differs"
            ),
            Section(_other_calls(finding), title="The other calls", titled_in_terminal=False),
            Section(
                [ruled_out],
                title=f"{_why_ruled_out(finding)} ({len(finding.ruled_out):,})",
                folded=True,
                only="page",
            ),
            Section(_bullets(finding.remains), title="What these runs showed"),
        ]
        if finding.trace and finding.trace.parting:
            sections += TRACE_VIEW.sections(finding.trace, (), medium)
        if medium == "page":
            sections.append(side_by_side(captures, medium))
            if finding.check and not finding.differences:
                check = finding.check
                sections.append(where_runs_differ(check.differences, captures, check.same_places))
        return sections

    def limits(self, finding: HuntFinding, medium: Medium) -> list[str]:
        if medium == "page" and finding.check:
            return [*trust(finding.check.confidence), *finding.notes, *finding.check.notes]
        if finding.trace and finding.trace.parting:
            return [*finding.notes, *finding.trace.notes]
        return list(finding.notes)

    def recheck(self, recheck: Recheck[HuntFinding]) -> None:
        recheck_hunt(recheck)

    def reference(self, finding: HuntFinding) -> str | None:
        return finding.check.reference if finding.check else None

    def failed_run(self, result: HuntResult) -> Capture | None:
        return result.captures[-1] if result.verdict == "inconclusive" else None

    def pointers(self, result: HuntResult) -> list[Text]:
        text = f"{count(result.runs, 'run')} in {result.seconds:g} s."
        if result.written:
            text += f" Wrote {result.written}"
        elif result.all_pinned:
            text += f" The probe with every pin is {result.all_pinned}"
        return [Text(text)]


VIEW = HuntView()


def _bullets(sentences: Iterable[object]) -> list[Text]:
    return [Text(str(sentence), lead="  - ", wrap=True) for sentence in sentences]


def _input_cells(found: HuntInput) -> list[object]:
    return [str(found), found.name, found.called_from, found.kind, found.calls]


def _moves_table(inputs: Sequence[HuntInput]) -> TextTable:
    rows = [[*_input_cells(found), found.where] for found in inputs]
    return TextTable([*_INPUT_COLUMNS, TableColumn("moves", "code")], rows, terminal_rows=_TERMINAL_INPUTS)


def _other_calls(finding: HuntFinding) -> list[Text]:
    """Say what became of the calls that the written probe does not pin."""
    sentences = []
    if finding.covered:
        sentences.append(f"The pinned seed is made of: {', '.join(map(str, finding.covered))}.")
    if finding.ruled_out:
        named_above = [*finding.inputs, *finding.latent, *finding.covered, *finding.not_pinned]
        sentences.append(f"{_why_ruled_out(finding)}: {_functions(finding.ruled_out, named_above)}.")
    sentences += [f"Not pinned: {found}: {found.why}." for found in finding.not_pinned]
    return [Text(sentence, wrap=True) for sentence in sentences]


def _why_ruled_out(finding: HuntFinding) -> str:
    if finding.check is None:
        return "Pinned, and not enough"
    if finding.verdict == "varies":
        return "Moved nothing in the trial runs"
    if finding.inputs:
        return "Need no pin once that is pinned"
    return "Ruled out"


def _functions(inputs: Sequence[HuntInput], named_elsewhere: Sequence[HuntInput]) -> str:
    """Name each function once, with the number of its callers. If it is also named elsewhere, these are its others."""
    elsewhere = {found.function for found in named_elsewhere}
    words = []
    for (name, function), callers in Counter((found.name, found.function) for found in inputs).items():
        if function in elsewhere:
            words.append(f"{name} ({count(callers, 'other caller')})")
        elif callers > 1:
            words.append(f"{name} ({callers} callers)")
        else:
            words.append(name)
    return ", ".join(words)
