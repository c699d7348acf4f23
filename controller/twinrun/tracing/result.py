"""What a trace concludes."""

from dataclasses import dataclass, field
from pathlib import Path

from twinrun.captures.capture import Capture
from twinrun.tracing.finding import Parting, SetAside, TraceFinding
from twinrun.verdicts.conclusion import Conclusion


@dataclass(frozen=True, kw_only=True)
class TraceResult(Conclusion):
    """Its verdict is `parts`, `agrees` or `inconclusive`."""

    captures: tuple[Capture, ...]
    """Every run that was taken, traced or not."""
    parting: Parting | None = None
    branch: Parting | None = None
    """If the parting is a value, the first branch that it is known to have turned."""
    at_start: Parting | None = None
    """Where two settings first part, if that is before the first tick and `parting` is a later place."""
    earlier: tuple[Parting, ...] = ()
    """If no two runs agreed, the last few other places at which a value differed before the parting."""
    luck: float | None = None
    """The chance that a harmless difference would have separated the outcomes as well. None if no two runs agreed."""
    set_aside: SetAside | None = None
    outcomes: dict[str, list[Capture]] = field(default_factory=dict)
    """The traced runs by their outcome: the setting of `versus`, or the start of the digest of their outputs."""
    untraced: tuple[Capture, ...] = ()
    """The runs which show whether tracing changes the outputs."""
    lost: tuple[str, ...] = ()
    """A sentence on each thread or stretch of code that was not followed."""
    written: Path | None = None
    """The probe that hooks the parting."""
    coverage: tuple[Path, ...] = ()
    """The drcov files."""

    def json_form(self) -> TraceFinding:
        return self._finding(
            TraceFinding,
            captures=_folders(self.captures),
            parting=self.parting,
            branch=self.branch,
            at_start=self.at_start,
            earlier=list(self.earlier),
            luck=self.luck,
            set_aside=self.set_aside,
            outcomes={outcome: _folders(captures) for outcome, captures in self.outcomes.items()},
            untraced=_folders(self.untraced),
            lost=list(self.lost),
            written=str(self.written) if self.written else None,
            coverage=list(map(str, self.coverage)),
        )


def _folders(captures: list[Capture] | tuple[Capture, ...]) -> list[str]:
    return [str(capture.folder) for capture in captures]
