"""How a match is shown."""

from collections.abc import Sequence

from twinrun.captures.capture import Capture
from twinrun.compare.score import LeafCounts
from twinrun.matching.finding import AgainstBaseline, MatchedSample, MatchFinding, Membership
from twinrun.matching.recheck import recheck_match
from twinrun.matching.result import MatchResult, status_of
from twinrun.verdicts.recheck import Recheck
from twinrun.views.document import ReportCase
from twinrun.views.finding_view import FindingView
from twinrun.views.score import counts_text
from twinrun.views.section import (
    Bar,
    BarPart,
    Block,
    Chart,
    Medium,
    Section,
    ShellCommand,
    SidesTable,
    TableColumn,
    Text,
    TextTable,
)
from twinrun.wording import ABSENT, capture_name, count, short

_TERMINAL_ROWS = 8
_PAGE_DIFFERENCES = 25
_BARS = 12
_BAR_LABEL_WIDTH = 36
_SIDES = (TableColumn("where", "code"), TableColumn("original", "code"), TableColumn("engine", "code"))


class MatchView(FindingView[MatchResult, MatchFinding]):
    finding_type = MatchFinding

    def sections(self, finding: MatchFinding, captures: Sequence[Capture], medium: Medium) -> list[Section]:
        if finding.membership:
            return [_outcomes(finding.membership), _baseline(finding.baseline)]
        return [
            _groups(finding),
            _shortest(finding),
            _score(finding),
            _baseline(finding.baseline),
            _every_sample(finding.samples),
        ]

    def recheck(self, recheck: Recheck[MatchFinding]) -> None:
        recheck_match(recheck)

    def verdict_status(self, finding: MatchFinding) -> int:
        return status_of(finding.verdict, finding.baseline)

    def cases(self, finding: MatchFinding) -> list[ReportCase]:
        return [_case(sample, finding.baseline) for sample in finding.samples]

    def verdict_texts(self, result: MatchResult) -> list[Text]:
        texts = super().verdict_texts(result)
        if result.last_words:
            texts.append(Text(f"The engine's standard error ends:\n{result.last_words}", "faint"))
        return texts

    def pointers(self, result: MatchResult) -> list[Text]:
        pointers = [Text(f"Differs: {result.store / name}") for name in result.judgement.differing]
        if result.shortest:
            pointers.append(Text(f"Rerun: {result.shortest.rerun}"))
        to_debug = _to_debug(result.json_form()) or next(iter(result.samples), None)
        if to_debug and to_debug.kept:
            pointers.append(Text(f"The engine ran in {to_debug.kept}"))
        return pointers


VIEW = MatchView()


def _groups(finding: MatchFinding) -> Section:
    columns = [
        TableColumn("samples", "number"),
        TableColumn("first depart at", "code"),
        TableColumn("the shortest", "code", only="page"),
    ]
    rows = [[group.samples, group.place, capture_name(group.capture)] for group in finding.groups]
    bars = [Bar("match", f"{finding.matching:,}", [BarPart(finding.matching, "tone0")])]
    for group in finding.groups[:_BARS]:
        bars.append(
            Bar(short(group.place, _BAR_LABEL_WIDTH), f"{group.samples:,}", [BarPart(group.samples, "bad")])
        )
    table = TextTable(columns, rows, terminal_rows=_TERMINAL_ROWS)
    return Section(
        [table], title="Where the samples first depart", titled_in_terminal=False, chart=Chart(bars)
    )


def _to_debug(finding: MatchFinding) -> MatchedSample | None:
    if not finding.shortest:
        return None
    return next(sample for sample in finding.samples if sample.capture == finding.shortest.capture)


def _shortest(finding: MatchFinding) -> Section:
    """Return all that is known of the sample to debug."""
    sample = _to_debug(finding)
    if not sample or not finding.shortest:
        return Section()
    blocks: list[Block] = [Text("The engine's command: ", code=short(sample.command, 400))]
    if sample.failure:
        blocks.append(Text(f"The engine {sample.failure}.", "bad"))
    blocks += map(Text, sample.departure)
    rows = [
        [one.path, ABSENT if one.a is None else one.a, ABSENT if one.b is None else one.b]
        for one in sample.differences
    ]
    blocks.append(SidesTable(_SIDES, rows[:_TERMINAL_ROWS], only="terminal"))
    blocks.append(SidesTable(_SIDES, rows[:_PAGE_DIFFERENCES], only="page"))
    if (differences := len(rows) + sample.unlisted) > _TERMINAL_ROWS:
        listed = f"the first {len(rows):,}" if sample.unlisted else "them all"
        blocks.append(Text(f"It has {differences:,} differences, and --json lists {listed}."))
    if len(sample.parts) > 1:
        columns = [TableColumn("by itself"), TableColumn("first departs at", "code")]
        blocks.append(TextTable(columns, list(sample.parts.items()), terminal_rows=_TERMINAL_ROWS))
    blocks += [Text(note, lead="- ", wrap=True) for note in sample.notes]
    commands = [ShellCommand("This sample alone:", finding.shortest.rerun)]
    return Section(blocks, title=f"The shortest is {capture_name(sample.capture)}", commands=commands)


def _score(finding: MatchFinding) -> Section:
    score = finding.score
    if not score or not (
        score.baseline or score.remaining or score.copied.baseline or score.copied.remaining
    ):
        return Section()
    scored = sum(sample.score is not None for sample in finding.samples)
    blocks: list[Block] = [Text(f"Leaves in {count(scored, 'sample')}: {_counts(score)}.", strong=True)]
    if score.copied.baseline or score.copied.remaining:
        blocks.append(Text(f"Copied from the recording, and counted apart: {_counts(score.copied)}."))
    columns = [
        TableColumn("samples spoiled", "number"),
        TableColumn("leaves", "number"),
        TableColumn("regressed", "number", optional=True),
        TableColumn("never written", "number", optional=True),
        TableColumn("path", "code"),
    ]
    rows = [
        [group.samples, group.leaves, group.regressed or None, group.untouched or None, group.path]
        for group in finding.leaves
    ]
    blocks.append(TextTable(columns, rows, terminal_rows=_TERMINAL_ROWS))
    return Section(blocks, title="The score", titled_in_terminal=False)


def _counts(counts: LeafCounts) -> str:
    """Spell a score. With no input to count from, only what remains is known."""
    return counts_text(counts) if counts.baseline or counts.regressed else f"remaining {counts.remaining:,}"


def _baseline(baseline: AgainstBaseline | None) -> Section:
    if baseline is None:
        return Section()
    if baseline.worse:
        text = Text(
            f"Worse than {baseline.file} in {count(len(baseline.worse), 'sample')}.", "bad", strong=True
        )
    elif baseline.compared:
        text = Text(f"Nothing is worse than in {baseline.file}.", "good", strong=True)
    else:
        text = Text(f"{baseline.file} has none of these samples. Store it anew with --save-score.", "unsure")
    columns = [TableColumn("what got worse"), TableColumn("sample", "code")]
    rows = [[why, capture_name(capture)] for capture, why in baseline.worse.items()]
    blocks: list[Block] = [text, TextTable(columns, rows, terminal_rows=_TERMINAL_ROWS)]
    if baseline.better:
        blocks.append(Text(f"Better in {count(baseline.better, 'sample')}: --save-score keeps that gain."))
    if baseline.missing and baseline.compared:
        blocks.append(Text(f"It has {count(baseline.missing, 'more sample')}, which this match did not run."))
    return Section(blocks, title="Against the stored score", titled_in_terminal=False)


def _outcomes(membership: Membership) -> Section:
    columns = [
        TableColumn("the original's outcome", "code"),
        TableColumn("count", "number"),
        TableColumn("engine"),
    ]
    rows = [
        [outcome, samples, "picks this" if membership.member and outcome == membership.pick else None]
        for outcome, samples in membership.outcomes.items()
    ]
    table = TextTable(columns, rows, terminal_rows=2 * _TERMINAL_ROWS)
    return Section([table], title="The outcome set", titled_in_terminal=False)


def _every_sample(samples: Sequence[MatchedSample]) -> Section:
    columns = [
        TableColumn("capture", "code"),
        TableColumn("seeds", "code"),
        TableColumn("result"),
        TableColumn("score"),
    ]
    rows = [
        [
            capture_name(one.capture),
            short(one.seeds),
            _in_words(one),
            _counts(one.score) if one.score else None,
        ]
        for one in samples
    ]
    return Section([TextTable(columns, rows)], title=f"Samples ({len(samples):,})", folded=True, only="page")


def _in_words(sample: MatchedSample) -> str:
    if sample.failure:
        return f"the engine {sample.failure}"
    if sample.departs:
        first = sample.differences[0]
        return f"departs at {first.path}: the original has {first.a or ABSENT}, and the engine {first.b or ABSENT}"
    return "matches" if sample.equal else f"inconclusive: {sample.faults[0]}"


def _case(sample: MatchedSample, baseline: AgainstBaseline | None) -> ReportCase:
    """Return a sample's test case. Against a stored score, one that departs and is no worse counts as skipped."""
    name, message = f"sample {sample.sample}", f"{capture_name(sample.capture)}: {_in_words(sample)}"
    if sample.equal:
        return ReportCase(name, None, message)
    if not sample.departs:
        return ReportCase(name, "error", message)
    if baseline is None:
        return ReportCase(name, "failure", message)
    if sample.capture in baseline.worse:
        return ReportCase(name, "failure", f"{message}. Worse: {baseline.worse[sample.capture]}")
    return ReportCase(name, "skipped", f"{message}. That is no worse than in {baseline.file}")
