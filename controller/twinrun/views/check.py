"""How a check is shown."""

from collections.abc import Sequence

from twinrun.captures.capture import Capture
from twinrun.checking.finding import CheckFinding, Confidence
from twinrun.checking.recheck import recheck_check
from twinrun.checking.result import CheckResult
from twinrun.verdicts.findings import About, command_line, near
from twinrun.verdicts.judgement import EXIT_STATUS
from twinrun.verdicts.recheck import Recheck
from twinrun.views.differences import where_runs_differ
from twinrun.views.finding_view import FindingView
from twinrun.views.section import STATUS_TONES, Medium, Section, ShellCommand, Text
from twinrun.views.side_by_side import side_by_side
from twinrun.wording import count


class CheckView(FindingView[CheckResult, CheckFinding]):
    finding_type = CheckFinding

    def sections(self, finding: CheckFinding, captures: Sequence[Capture], medium: Medium) -> list[Section]:
        return [
            side_by_side(captures, medium),
            where_runs_differ(finding.differences, captures, finding.same_places),
        ]

    def limits(self, finding: CheckFinding, medium: Medium) -> list[str]:
        """Return the sentences that qualify the verdict: how much evidence it has, and then the check's notes."""
        return [*trust(finding.confidence), *finding.notes]

    def recheck(self, recheck: Recheck[CheckFinding]) -> None:
        recheck_check(recheck)

    def reference(self, finding: CheckFinding) -> str | None:
        return finding.reference

    def commands(self, about: About, reference: Capture | None) -> list[ShellCommand]:
        commands = super().commands(about, reference)
        if reference and reference.arm == "pin":
            purpose = "One more run with the same pinned values, compared with the reference:"
            words = ["twinrun", "run", *about.arguments, "--pin-from", near(reference.folder)]
            commands.append(ShellCommand(purpose, command_line(words)))
        return commands

    def open_captures(self, result: CheckResult) -> Sequence[Capture]:
        """Return the captures that the terminal's sections read, which are all the check's runs."""
        return result.captures

    def failed_run(self, result: CheckResult) -> Capture | None:
        # A check that only wants more runs has none that failed.
        if result.verdict == "inconclusive" and not result.judgement.wants:
            return result.reference
        return None

    def verdict_texts(self, result: CheckResult) -> list[Text]:
        tone = STATUS_TONES[EXIT_STATUS[result.verdict]]
        return [Text(result.verdict, tone, strong=True), Text(result.reason, wrap=True)]

    def pointers(self, result: CheckResult) -> list[Text]:
        """Return the line that names the reference capture, which the user will want next."""
        return [Text(f"Capture: {result.reference.folder}")]


VIEW = CheckView()


def trust(confidence: Confidence | None) -> list[str]:
    """Say how much agreed, and how easily that could have been luck."""
    if confidence is None:
        return []
    sentences = [_what_agreed(confidence)]
    if confidence.coincidence is not None:
        sentences.append(
            f"If the pins did nothing, luck would give such agreement {_odds(confidence.coincidence)}."
        )
    if confidence.unseen_rate is None:
        odds = _odds(confidence.two_outcomes)
        sentences.append(
            f"A program with two equally likely results would agree in so few runs {odds}. Take more with `--runs`."
        )
    else:
        sentences.append(
            f"These runs would probably (95%) have caught anything that changes {confidence.unseen_rate:.0%} of runs"
            " or more. Rarer changes need `--runs`."
        )
    return sentences


def _what_agreed(confidence: Confidence) -> str:
    who = f"{confidence.runs} runs"
    if confidence.replayed:
        who = f"{confidence.runs - 1} pinned runs and the logged run that they replay"
    amount = f"{count(confidence.files, 'file')} of {count(confidence.bytes, 'byte')}"
    if confidence.output_events:
        events = count(confidence.output_events, "event")
        amount = f"{events} and {amount}" if confidence.files else events
    elif confidence.events:
        amount += f", with {count(confidence.events, 'event')} compared"
    return f"{who} agree on {amount}."


def _odds(chance: float) -> str:
    return f"1 time in {1 / chance:,.0f}" if chance > 1e-9 else "less than 1 time in a billion"
