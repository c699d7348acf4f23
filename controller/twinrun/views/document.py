"""What a report says, whatever its format. Every string is plain text, which the format must escape."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from twinrun.predictions.rules import Tested
from twinrun.views.section import Section
from twinrun.wording import count

CaseProblem = Literal["failure", "error", "skipped"]


@dataclass(frozen=True)
class ReportCase:
    """One test case of a JUnit report."""

    name: str
    problem: CaseProblem | None
    """The element that marks it as not passed."""
    message: str


@dataclass(frozen=True)
class Report:
    title: str
    description: str
    verdict: str
    verdict_status: int
    """The exit status that the finding would have without predictions."""
    reason: str
    limits: Sequence[str]
    next_step: str
    predictions: Sequence[Tested]
    warning: str
    """What has become of the evidence since the finding was stored, if anything."""
    sections: Sequence[Section]
    footer: str
    cases: Sequence[ReportCase] = ()
    """The test cases that the question adds to those of its verdict and predictions."""

    @property
    def falsified(self) -> int:
        return sum(tested.status == "falsified" for tested in self.predictions)

    @property
    def headline(self) -> str:
        if self.falsified:
            return f"{self.verdict}, with {count(self.falsified, 'prediction')} falsified"
        return self.verdict


def left_out(rows: int) -> str:
    """Return what a page says under a table that was cut short."""
    return f"{count(rows, 'more row')} in the finding's JSON."
