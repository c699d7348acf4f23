"""What a hunt found, what it ruled out, and what remains."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from twinrun.captures.capture import Capture
from twinrun.checking.result import CheckResult
from twinrun.compare.files import Difference
from twinrun.diffing.results import compare_results
from twinrun.hunting.finding import HuntFinding, HuntInput
from twinrun.hunting.search import Needed
from twinrun.hunting.sites import Site
from twinrun.hunting.trials import Trials
from twinrun.verdicts.conclusion import Conclusion

LISTED = 10
"""The most differences that a hunt keeps of one comparison."""
_ADDRESS = re.compile(r"0x[0-9a-f]{8,}|\b(0000)?(55|56|7f|aa|ff)[0-9a-f]{10}\b", re.I)
_UNSEEN = (
    "addresses, which the system lays out anew for each process",
    "the timing of threads, of other processes and of the network",
    "instructions that read the clock or a random number (rdtsc, rdrand), and direct system calls",
    "files and their times, and on Windows what linked libraries read before the program's entry point",
)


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
    remains: tuple[str, ...] = ()
    """What could cause the variation, where no pins suffice."""
    differences: tuple[Difference, ...] = ()
    """What still differs where no pins suffice."""
    written: Path | None = None
    needs: tuple[str, ...] = ()
    """The variables that the written probe must be given with --set."""
    check: CheckResult | None = field(default=None, repr=False)
    """The check of the written probe."""
    runs: int = 0
    seconds: float = 0.0

    def json_form(self) -> HuntFinding:
        return self._finding(
            HuntFinding,
            remains=self.remains,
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


def what_remains(differences: tuple[Difference, ...]) -> tuple[str, ...]:
    """Return the causes of variation that a hunt cannot see, and say if the differences suggest one."""
    if any(_ADDRESS.search(place.a or "") and _ADDRESS.search(place.b or "") for place in differences):
        return (f"{_UNSEEN[0]}: what differs looks like one", *_UNSEEN[1:])
    return _UNSEEN
