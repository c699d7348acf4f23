"""What the answers to all questions have in common: the result that Python gets, and the finding that is stored."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import ClassVar, TypeVar

from msgspec import UNSET, Struct, UnsetType

from twinrun.jsonable import Jsonable
from twinrun.predictions.rules import Tested, status_with
from twinrun.verdicts.judgement import EXIT_STATUS, Judgement, Verdict


class Finding(Struct, frozen=True, kw_only=True):
    """A result as plain data. Its fields are the keys of what `--json` prints and the store keeps.

    Each question has a subclass. A field that is added later needs a default, so that older findings still open.
    """

    kind: ClassVar[str]
    """The command that gives this sort of finding."""

    verdict: Verdict
    reason: str
    next_step: str
    exit_status: int
    notes: tuple[str, ...]
    differing_unlisted: tuple[str, ...] = ()
    predictions: list[Tested]
    finding: str | UnsetType = UNSET
    """The path at which it is stored. The stored file itself does not have this key."""
    captures: list[str]

    def named_captures(self) -> list[str]:
        """Return the path of every capture that belongs in its report."""
        return self.captures


FindingT = TypeVar("FindingT", bound=Finding)


@dataclass(frozen=True)
class Conclusion(Jsonable):
    """The result of a check, a hunt or a sweep, as its Python function returns it."""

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

    def json_form(self) -> Finding:
        raise NotImplementedError

    def _finding(self, finding_type: type[FindingT], **own_fields: object) -> FindingT:
        """Return a finding with the fields that every kind has, and with those of its own kind."""
        return finding_type(
            verdict=self.verdict,
            reason=self.reason,
            next_step=self.next_step,
            exit_status=self.exit_status,
            notes=self.notes,
            differing_unlisted=self.differing_unlisted,
            predictions=list(self.predictions),
            finding=str(self.finding) if self.finding else UNSET,
            **own_fields,  # type: ignore[arg-type]
        )
