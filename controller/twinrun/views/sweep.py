"""How a sweep is shown."""

from collections.abc import Mapping, Sequence

from twinrun.captures.capture import Capture, open_capture
from twinrun.diffing.results import compare_results
from twinrun.sweeping.finding import FileDigests, ListedFailure, ListedOutcome, SweepFinding
from twinrun.sweeping.recheck import recheck_sweep
from twinrun.sweeping.result import SweepResult
from twinrun.verdicts.recheck import Recheck
from twinrun.views.differences import where_runs_differ
from twinrun.views.finding_view import FindingView
from twinrun.views.section import Bar, BarPart, Chart, Medium, Section, TableColumn, Text, TextTable
from twinrun.wording import capture_name, count, short

_TERMINAL_ROWS = 20
_BARS = 24
_BAR_LABEL_WIDTH = 36
_HASH_DIGITS = 16
_OUTCOME_COLUMNS = (
    TableColumn("outcome", only="terminal"),
    TableColumn("outcome", "code", only="page"),
    TableColumn("count", "number"),
    TableColumn("by setting", "code", optional=True),
    TableColumn("seed", "code"),
    TableColumn("reproduced"),
    TableColumn("declared", only="page"),
)
_REPRODUCED = {True: "yes", False: "NO", None: "not tried"}
_DECLARED = {True: "yes", False: "NO", None: ""}


class SweepView(FindingView[SweepResult, SweepFinding]):
    finding_type = SweepFinding

    def sections(self, finding: SweepFinding, captures: Sequence[Capture], medium: Medium) -> list[Section]:
        if medium == "terminal":
            return [_outcomes(finding)]
        return [
            _outcomes(finding),
            _failures("Crashes", finding.crashes),
            _failures("Runs that cannot be evidence", finding.unsound),
            _guests(finding),
            _file_digests(finding.fingerprints),
            _differing_repeat(finding, captures),
        ]

    def recheck(self, recheck: Recheck[SweepFinding]) -> None:
        recheck_sweep(recheck)

    def failed_run(self, result: SweepResult) -> Capture | None:
        # These are the runs that the verdict names.
        failed = result.tally.crashes[:1] or result.tally.unsound[-1:]
        if result.verdict == "inconclusive" and failed:
            return open_capture(result.store / failed[0].run.name)
        return None

    def pointers(self, result: SweepResult) -> list[Text]:
        return [Text(f"Differs: {result.store / name}") for name in result.judgement.differing]


VIEW = SweepView()


def _outcomes(finding: SweepFinding) -> Section:
    unreached = finding.declared.unreached if finding.declared else ()
    rows = list(map(_outcome_row, _in_order_shown(finding.outcomes)))
    seeds = f"It took {finding.seeds.taken:,} of {count(finding.seeds.wanted, 'seed')}."
    blocks: list[Text | TextTable] = [
        TextTable(_OUTCOME_COLUMNS, rows, terminal_rows=_TERMINAL_ROWS),
        Text(_totals(finding)),
        Text(seeds, only="page"),
    ]
    if unreached:
        blocks.append(Text(f"Declared, and not reached: {', '.join(unreached)}.", only="page"))
    title = "The outcomes" if finding.complete else "The outcomes so far"
    return Section(blocks, title=title, titled_in_terminal=False, chart=_chart(finding.outcomes, unreached))


def _in_order_shown(outcomes: Sequence[ListedOutcome]) -> list[ListedOutcome]:
    """Put the commonest first, but see that the rows which the terminal shows include the undeclared outcomes."""
    undeclared_first = sorted(outcomes, key=lambda outcome: outcome.declared is not False)
    first_rows = sorted(undeclared_first[:_TERMINAL_ROWS], key=lambda outcome: -outcome.count)
    return first_rows + undeclared_first[_TERMINAL_ROWS:]


def _outcome_row(outcome: ListedOutcome) -> list[object]:
    """Return an outcome's row of the table.

    The terminal saves a column by marking an undeclared outcome beside its name.
    """
    marked = short(_label(outcome))
    if outcome.declared is False:
        marked += "  (not declared)"
    by_setting = [f"{_setting(own.variables)}: {own.count:,}" for own in outcome.settings if own.variables]
    seed = _seed(outcome.seed, outcome.variables)
    if outcome.reload:
        seed += f", reload {outcome.reload}"
    return [
        marked,
        _label(outcome),
        outcome.count,
        ", ".join(by_setting),
        seed,
        _REPRODUCED[outcome.reproduced],
        _DECLARED[outcome.declared],
    ]


def _totals(finding: SweepFinding) -> str:
    noun = "reloaded sample" if finding.per_process > 1 else "sample"
    totals = f"{count(len(finding.outcomes), 'outcome')} in {count(finding.samples, noun)}"
    samples = set(finding.captures)
    if crashed := sum(crash.capture in samples for crash in finding.crashes):
        return f"{totals}, and {crashed} crashed."
    return f"{totals}."


def _chart(outcomes: Sequence[ListedOutcome], unreached: Sequence[str]) -> Chart:
    total = sum(outcome.count for outcome in outcomes)
    bars = []
    for outcome in outcomes[:_BARS]:
        caption = f"{outcome.count:,} ({outcome.count / total:.0%})"
        colour = "tone0"
        if outcome.declared is False:
            caption += ", not declared"
            colour = "bad"
        bars.append(Bar(short(_label(outcome), _BAR_LABEL_WIDTH), caption, [BarPart(outcome.count, colour)]))
    for member in unreached[:_BARS]:
        bars.append(Bar(short(member, _BAR_LABEL_WIDTH), "declared, not reached", []))
    return Chart(bars, f"The {_BARS} commonest." if len(outcomes) > _BARS else "")


def _failures(title: str, failures: Sequence[ListedFailure]) -> Section:
    columns = [
        TableColumn("seed", "code"),
        TableColumn("what happened", "sentence"),
        TableColumn("capture", "code"),
    ]
    rows = [[_seed(run.seed, run.variables), run.detail, capture_name(run.capture)] for run in failures]
    return Section([TextTable(columns, rows)], title=title)


def _guests(finding: SweepFinding) -> Section:
    columns = [TableColumn("guest"), TableColumn("runs", "number"), TableColumn("set aside because")]
    names = dict.fromkeys([*finding.set_aside, *finding.guests])
    rows = [[name, finding.guests.get(name, 0), finding.set_aside.get(name)] for name in names]
    return Section([TextTable(columns, rows)], title="Guests", folded=not finding.set_aside)


def _file_digests(digests: FileDigests) -> Section:
    start, end = digests.start or {}, digests.end or {}
    columns = [
        TableColumn("file", "code"),
        TableColumn("at the start", "code"),
        TableColumn("at the end", "code"),
    ]
    rows = [[name, _digest_start(start.get(name)), _digest_start(end.get(name))] for name in start | end]
    return Section([TextTable(columns, rows)], title="Fingerprints", folded=start == end)


def _digest_start(digest: str | None) -> str:
    return digest[:_HASH_DIGITS] if digest else "unknown"


def _differing_repeat(finding: SweepFinding, captures: Sequence[Capture]) -> Section:
    """Return how a sample and the repeat that refutes it differ, if there are such and both are still whole."""
    names = set(map(capture_name, finding.differing))
    pair = [capture for capture in captures if capture.folder.name in names]
    if len(pair) != 2:
        return Section()
    return where_runs_differ(compare_results(*pair).differences, captures)


def _label(outcome: ListedOutcome) -> str:
    """Return the outcome's named values, or else the start of the outputs' hash."""
    return outcome.label if isinstance(outcome.value, dict) else outcome.label[:_HASH_DIGITS]


def _seed(seed: int | None, variables: Mapping[str, str]) -> str:
    if seed is None:
        return ""
    return f"{seed:#010x} {_setting(variables)}".strip()


def _setting(variables: Mapping[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in variables.items())
