"""What the results of a check, a hunt and a sweep have in common."""

from dataclasses import KW_ONLY, asdict, dataclass
from pathlib import Path
from typing import Any

from twinrun.predictions.rules import Tested, status_with
from twinrun.verdicts.judgement import EXIT_STATUS, Judgement, Verdict


@dataclass(frozen=True)
class Conclusion:
    judgement: Judgement
    _: KW_ONLY
    notes: tuple[str, ...] = ()
    differing_unlisted: tuple[str, ...] = ()
    """The streams and files that are no outputs, and differ among the runs that agree."""
    predictions: tuple[Tested, ...] = ()
    finding: Path | None = None
    """Where this is stored, for `report`."""

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    @property
    def reason(self) -> str:
        return self.judgement.reason

    @property
    def next_step(self) -> str:
        return self.judgement.next_step

    @property
    def exit_status(self) -> int:
        return status_with(EXIT_STATUS[self.verdict], self.predictions)

    def as_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "reason": self.reason,
            "next_step": self.next_step,
            "exit_status": self.exit_status,
            "notes": self.notes,
            "differing_unlisted": self.differing_unlisted,
            "predictions": list(map(asdict, self.predictions)),
        } | ({"finding": str(self.finding)} if self.finding else {})
