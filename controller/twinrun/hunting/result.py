"""What a hunt found, what it ruled out, and what remains."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from twinrun.captures.capture import Capture
from twinrun.checking.result import CheckResult
from twinrun.compare.files import Difference
from twinrun.diffing.results import compare_results
from twinrun.hunting.finding import LISTED, Cause, HuntFinding, HuntInput
from twinrun.hunting.search import Needed
from twinrun.hunting.sites import Site
from twinrun.hunting.trials import Trials
from twinrun.tracing.result import TraceResult
from twinrun.verdicts.conclusion import Conclusion


@dataclass(frozen=True)
class HuntResult(Conclusion):
    """What `hunt` returns."""

    captures: tuple[Capture, ...]
    inputs: tuple[HuntInput, ...] = ()
    """What differs between processes and moves the outputs."""
    latent: tuple[HuntInput, ...] = ()
    """Clocks that left the outputs alone today, and move them on another day or a slower machine."""
    covered: tuple[HuntInput, ...] = ()
    """Inputs that need no pin, because a pinned seed is made of them."""
    ruled_out: tuple[HuntInput, ...] = ()
    not_pinned: tuple[HuntInput, ...] = ()
    causes: tuple[Cause, ...] = ()
    """What the runs showed to differ between processes, besides the answers of calls."""
    differences: tuple[Difference, ...] = ()
    """What still differs where no pins suffice."""
    written: Path | None = None
    needs: tuple[str, ...] = ()
    """The variables that the written probe must be given with --set."""
    check: CheckResult | None = field(default=None, repr=False)
    """The check of the written probe."""
    all_pinned: Path | None = None
    """Where no pins suffice, the probe in the store that has them all."""
    trace: TraceResult | None = field(default=None, repr=False)
    """The trace of that probe."""
    runs: int = 0
    seconds: float = 0.0

    @property
    def remains(self) -> tuple[str, ...]:
        """The causes that the hunt cannot hold still, in words."""
        return tuple(str(cause) for cause in self.causes if not cause.held)

    def json_form(self) -> HuntFinding:
        return self._finding(
            HuntFinding,
            remains=self.remains,
            causes=self.causes,
            needs=self.needs,
            runs=self.runs,
            seconds=self.seconds,
            inputs=list(self.inputs),
            latent=list(self.latent),
            covered=list(self.covered),
            ruled_out=list(self.ruled_out),
            not_pinned=list(self.not_pinned),
            differences=list(self.differences),
            captures=[str(capture.folder) for capture in self.captures],
            written=str(self.written) if self.written else None,
            all_pinned=str(self.all_pinned) if self.all_pinned else None,
            trace=self.trace.json_form() if self.trace else None,
            check=self.check.json_form() if self.check else None,
        )


def described(trials: Trials, site: Site, why: str | None = None) -> HuntInput:
    """Return a site as the result lists it."""
    if site.caller is None:
        place = trials.probe.spec.hooks[site.source].at
        function = (place and place.name) or site.source
        return HuntInput(function, None, site.source, {}, "hook", trials.first.calls[site.source], why=why)
    source = trials.pinning.catalogue.sources[site.source]
    return HuntInput(
        source.function,
        site.caller,
        site.source,
        source.only,
        source.kind,
        trials.pinning.seen[site].calls,
        why=why,
        caller_function=trials.caller_functions.get(site),
    )


def explained(trials: Trials, needed: Needed[Site]) -> HuntInput:
    """Return a site that needs a pin, with the places in the outputs that it moves."""
    found = described(trials, needed.candidate)
    if needed.results is None:
        return found
    moves = compare_results(*(trials.by_result[result] for result in needed.results)).differences
    return replace(found, moves=moves[:LISTED], moved=len(moves))
