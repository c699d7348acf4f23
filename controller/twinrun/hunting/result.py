"""What a hunt found, what it ruled out, and what remains."""

import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from twinrun.captures.capture import Capture
from twinrun.checking.result import CheckResult
from twinrun.compare.captures import compare_outputs
from twinrun.compare.files import MAX_LISTED, Difference
from twinrun.hunting.catalogue import SourceKind
from twinrun.hunting.search import Needed
from twinrun.hunting.sites import Site
from twinrun.hunting.trials import Trials
from twinrun.verdicts.conclusion import Conclusion

LISTED = 10
_NAMED = 3
_ADDRESS = re.compile(r"0x[0-9a-f]{8,}|\b(0000)?(55|56|7f|aa|ff)[0-9a-f]{10}\b", re.I)
_UNSEEN = (
    "addresses, which the system lays out anew for each process",
    "the timing of threads, of other processes and of the network",
    "instructions that read the clock or a random number (rdtsc, rdrand), and direct system calls",
    "files and their times, and on Windows what linked libraries read before the program's entry point",
)


@dataclass(frozen=True)
class Input:
    """A function and its caller."""

    function: str
    caller: str | None
    """None for a pin of the probe's own."""
    source: str
    """Its name in the catalogue, such as CLOCK_MONOTONIC, or that of the probe's hook."""
    only: dict[str, str]
    """Which calls of the function that is, as a hook writes it."""
    kind: SourceKind
    calls: int
    moves: tuple[Difference, ...] = ()
    """The first places in the outputs that change when it alone is left unpinned."""
    moved: int = 0
    why: str | None = None
    """Why it was not pinned."""

    def __str__(self) -> str:
        return self.name + f" from {self.caller}" * bool(self.caller)

    @property
    def name(self) -> str:
        return self.function + f" ({self.source})" * (self.source != self.function)

    @property
    def where(self) -> str:
        paths = [each.path for each in self.moves[:_NAMED]]
        if not paths:
            return "nothing, but the other pins need it"
        output = paths[0].partition(":")[0] + ":"
        listing = ", ".join([paths[0], *(path.removeprefix(output) for path in paths[1:])])
        more = f" and {'at least ' * (self.moved >= MAX_LISTED)}{self.moved - _NAMED:,} more"
        return listing + more * (self.moved > _NAMED)


@dataclass(frozen=True)
class HuntResult(Conclusion):
    captures: tuple[Capture, ...]
    inputs: tuple[Input, ...] = ()
    latent: tuple[Input, ...] = ()
    """Clocks that left the outputs alone today, and move them on another day or a slower machine."""
    covered: tuple[Input, ...] = ()
    """Inputs that need no pin, because a pinned seed is made of them."""
    ruled_out: tuple[Input, ...] = ()
    not_pinned: tuple[Input, ...] = ()
    remains: tuple[str, ...] = ()
    differences: tuple[Difference, ...] = ()
    """What still differs where no pins suffice."""
    written: Path | None = None
    needs: tuple[str, ...] = ()
    """The variables that the written probe must be given with --set."""
    check: CheckResult | None = field(default=None, repr=False)
    runs: int = 0
    seconds: float = 0.0

    def as_json(self) -> dict[str, Any]:
        listed = ("inputs", "latent", "covered", "ruled_out", "not_pinned", "differences")
        return super().as_json() | {
            **{key: getattr(self, key) for key in ("remains", "needs", "runs", "seconds")},
            **{key: list(map(asdict, getattr(self, key))) for key in listed},
            "captures": [str(capture.folder) for capture in self.captures],
            "written": self.written and str(self.written),
            "check": self.check and self.check.as_json(),
        }


def described(trials: Trials, site: Site, why: str | None = None) -> Input:
    if site.caller is None:
        function = trials.probe.spec.hooks[site.source].at.name or site.source
        return Input(function, None, site.source, {}, "hook", trials.first.calls[site.source], why=why)
    source = trials.pinning.catalogue.sources[site.source]
    return Input(
        source.function,
        site.caller,
        site.source,
        source.only,
        source.kind,
        trials.pinning.seen[site].calls,
        why=why,
    )


def explained(trials: Trials, needed: Needed[Site]) -> Input:
    found = described(trials, needed.candidate)
    if needed.results is None:
        return found
    moves = compare_outputs(*(trials.by_result[result] for result in needed.results)).differences
    return replace(found, moves=moves[:LISTED], moved=len(moves))


def what_remains(differences: tuple[Difference, ...]) -> tuple[str, ...]:
    if any(_ADDRESS.search(each.a or "") and _ADDRESS.search(each.b or "") for each in differences):
        return (f"{_UNSEEN[0]}: what differs looks like one", *_UNSEEN[1:])
    return _UNSEEN
