"""What the view of a question provides, and how the terminal lays out any question's result.

To add a question, give it a `Finding` subclass, name it in `findings.KINDS`, and write `views/<kind>.py` with a
`FindingView` called `VIEW`. The terminal and all formats of `report` then show it.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Generic, cast

from twinrun.captures.capture import Capture
from twinrun.captures.store import DEFAULT
from twinrun.verdicts.conclusion import FindingT
from twinrun.verdicts.findings import About, ConclusionT, command_line
from twinrun.verdicts.judgement import EXIT_STATUS
from twinrun.verdicts.recheck import Recheck
from twinrun.views.captures import last_words
from twinrun.views.document import ReportCase
from twinrun.views.predictions import predictions_section
from twinrun.views.section import STATUS_TONES, Medium, Section, ShellCommand, Text


class FindingView(Generic[ConclusionT, FindingT]):
    """Presents one question. A subclass needs only `finding_type` and `sections`."""

    finding_type: type[FindingT]

    # The terminal and the reports both show these.

    def sections(self, finding: FindingT, captures: Sequence[Capture], medium: Medium) -> list[Section]:
        """Return the evidence for the verdict."""
        raise NotImplementedError

    def limits(self, finding: FindingT, medium: Medium) -> list[str]:
        """Return the sentences that qualify the verdict."""
        return list(finding.notes)

    # Only reports use these.

    def recheck(self, recheck: Recheck[FindingT]) -> None:
        """Correct a stored finding by the rules of its question."""

    def reference(self, finding: FindingT) -> str | None:
        """Return the path of the capture that the finding vouches for, if there is one."""
        return None

    def commands(self, about: About, reference: Capture | None) -> list[ShellCommand]:
        """Return the commands that reproduce the finding."""
        return [ShellCommand(f"The whole {self.finding_type.kind}:", about.command)]

    def verdict_status(self, finding: FindingT) -> int:
        """Return the exit status that the finding would have without its predictions."""
        return EXIT_STATUS[finding.verdict]

    def cases(self, finding: FindingT) -> list[ReportCase]:
        """Return the JUnit test cases that follow those of the verdict and the predictions."""
        return []

    # Only the terminal uses these. They have the fresh result, which knows more than is stored.

    def open_captures(self, result: ConclusionT) -> Sequence[Capture]:
        """Return the captures that the terminal's sections read."""
        return ()

    def failed_run(self, result: ConclusionT) -> Capture | None:
        """Return the run whose standard error may explain an inconclusive verdict."""
        return None

    def verdict_texts(self, result: ConclusionT) -> list[Text]:
        tone = STATUS_TONES[EXIT_STATUS[result.verdict]]
        return [Text(f"{result.verdict}: {result.reason}", tone, strong=True, wrap=True)]

    def pointers(self, result: ConclusionT) -> list[Text]:
        """Return lines that name the files that the user will want next."""
        return []

    def for_terminal(self, result: ConclusionT) -> list[Section]:
        """Return the evidence, the verdict with its limits, the predictions and the next step, in that order."""
        finding = cast(FindingT, result.json_form())
        verdict = self.verdict_texts(result)
        if failed := self.failed_run(result):
            verdict += last_words(failed)
        verdict += [Text(limit, lead="- ", wrap=True) for limit in self.limits(finding, "terminal")]
        closing = [Text(result.next_step, lead="Next: ", wrap=True), *self.pointers(result)]
        if result.finding:
            closing.append(Text(f"Report: {_report_command(result.finding.parent)}"))
        return [
            *self.sections(finding, self.open_captures(result), "terminal"),
            Section(verdict),
            predictions_section(result.predictions),
            Section(closing),
        ]


def _report_command(store: Path) -> str:
    words = ["twinrun", "report"]
    if store != Path(DEFAULT):
        words += ["--captures", str(store)]
    return command_line(words)
