"""What a match found, and how far it can be trusted."""

from dataclasses import dataclass
from pathlib import Path

from twinrun.matching.comparing import total_score
from twinrun.matching.finding import (
    AgainstBaseline,
    DepartureGroup,
    MatchedSample,
    MatchFinding,
    MatchScore,
    Membership,
    ShortestSample,
    SpoilingLeaves,
    StoredCheck,
)
from twinrun.matching.tallies import departure_groups
from twinrun.predictions.rules import status_with
from twinrun.verdicts.conclusion import Conclusion
from twinrun.verdicts.judgement import EXIT_STATUS, Verdict


@dataclass(frozen=True, kw_only=True)
class MatchResult(Conclusion):
    """What `match` returns."""

    store: Path
    captures: tuple[Path, ...] = ()
    """The folders of the original's samples."""
    samples: tuple[MatchedSample, ...] = ()
    """The engine's run on each of them. A test for membership has none."""
    shortest: ShortestSample | None = None
    leaves: tuple[SpoilingLeaves, ...] = ()
    """The remaining leaves by path, those that spoil most samples first."""
    check: StoredCheck | None = None
    membership: Membership | None = None
    baseline: AgainstBaseline | None = None
    taken: int = 0
    """How many runs of the original this match had to take."""
    last_words: str = ""
    """The end of the standard error of the engine's run that is to be debugged. It may be private, and is not stored."""

    @property
    def matching(self) -> int:
        """How many samples the engine matches."""
        return sum(sample.equal for sample in self.samples)

    @property
    def groups(self) -> list[DepartureGroup]:
        """The samples that depart, by where they first do."""
        return departure_groups(self.samples)

    @property
    def score(self) -> MatchScore | None:
        """The sum of the scores of the samples that have one."""
        scores = [sample.score for sample in self.samples if sample.score]
        return total_score(scores) if scores else None

    @property
    def vouched(self) -> bool:
        """Whether a stored check found that the original agrees with itself under this probe."""
        return bool(self.check and self.check.vouches)

    @property
    def exit_status(self) -> int:
        return status_with(status_of(self.verdict, self.baseline), self.predictions)

    def json_form(self) -> MatchFinding:
        store = self.store.resolve()
        return self._finding(
            MatchFinding,
            captures=list(map(str, self.captures)),
            matching=self.matching,
            samples=list(self.samples),
            groups=self.groups,
            shortest=self.shortest,
            score=self.score,
            leaves=list(self.leaves),
            vouched=self.vouched,
            check=self.check,
            membership=self.membership,
            baseline=self.baseline,
            taken=self.taken,
            elsewhere=tuple(str(folder) for folder in self.captures if folder.resolve().parent != store),
        )


def status_of(verdict: Verdict, baseline: AgainstBaseline | None) -> int:
    """Return the exit status without predictions. Against a stored score, only what got worse is a failure."""
    if baseline and baseline.worse:
        return 1
    if baseline and verdict == "departs":
        return 0 if baseline.compared else 3
    return EXIT_STATUS[verdict]
