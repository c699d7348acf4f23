"""Pairs the names that an engine gives its call sites with the original's callers, and finds a call by the wrong one.

Within one hook, a name stands for one caller and a caller has one name, unless the user says otherwise.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from twinrun.arrays import Indices, paired
from twinrun.captures.familiar import familiar_names
from twinrun.departures.original import Original
from twinrun.departures.trace import NO_SITE, Trace

INLINED = "inlined"
"""What stands for the caller of a draw that no hook saw. Any number of names may have it."""
GivenSites = Mapping[str, str | Sequence[str]]
"""For some of the engine's site names, the original's caller or callers."""


class SitePair(NamedTuple):
    """A name and a caller that occur together."""

    hook: int
    site: str
    caller: str
    line: int
    """The first line in which they do."""
    calls: int


class WrongSite(NamedTuple):
    pair: SitePair
    rival: SitePair | None
    """The pair that has its name or its caller. None if it is the user who gave the name another caller."""


class Sites:
    def __init__(self, original: Original, trace: Trace, given: GivenSites) -> None:
        self._trace = trace
        self._callers = [*original.caller_names, INLINED]
        self.inlined = len(original.caller_names)
        """The number of the caller `INLINED`."""
        self.written = {
            site: [callers] if isinstance(callers, str) else list(callers) for site, callers in given.items()
        }
        spellings = _spellings(original) if given else {}
        self._given = {
            site: {spellings.get(_normal(caller), caller) for caller in callers}
            for site, callers in self.written.items()
        }

    def pairs(self, lines: Indices, callers: Indices) -> list[SitePair]:
        """Return the pairs in these lines, whose counterparts have these callers, as they first occur."""
        trace = self._trace
        is_named = trace.sites[lines] != NO_SITE
        lines, callers = lines[is_named], callers[is_named]
        keys = paired(trace.sites[lines], callers * len(trace.hook_names) + trace.hooks[lines])
        _, first, calls = np.unique(keys, return_index=True, return_counts=True)
        order = np.argsort(first)
        return [
            SitePair(
                int(trace.hooks[line]),
                trace.site_names[trace.sites[line]],
                self._callers[caller],
                line,
                times,
            )
            for line, caller, times in zip(
                lines[first[order]].tolist(),
                callers[first[order]].tolist(),
                calls[order].tolist(),
                strict=True,
            )
        ]

    def first_wrong(self, pairs: list[SitePair]) -> WrongSite | None:
        """Return the first pair that contradicts the user, or an earlier pair.

        If the earlier pair occurs only once, and all others agree without it, then that one is at fault.
        """
        wrong = self._first_contradiction(pairs)
        if wrong and wrong.rival and wrong.rival.calls == 1 and wrong.rival.site not in self._given:
            without_later = self._first_contradiction(pair for pair in pairs if pair is not wrong.pair)
            is_lone_too = wrong.pair.calls == 1 and not without_later
            if not is_lone_too and not self._first_contradiction(
                pair for pair in pairs if pair is not wrong.rival
            ):
                return WrongSite(wrong.rival, wrong.pair)
        return wrong

    def _first_contradiction(self, pairs: Iterable[SitePair]) -> WrongSite | None:
        by_site: dict[tuple[int, str], SitePair] = {}
        by_caller: dict[tuple[int, str], SitePair] = {}
        for pair in pairs:
            is_given = pair.site in self._given
            if is_given and pair.caller not in self._given[pair.site]:
                return WrongSite(pair, None)
            if not is_given and (rival := by_site.setdefault((pair.hook, pair.site), pair)) is not pair:
                return WrongSite(pair, rival)
            if pair.caller == INLINED:
                continue
            owners = [site for site, callers in self._given.items() if pair.caller in callers]
            if owners and not is_given:
                return WrongSite(pair, pair._replace(site=owners[0], calls=0))
            if not is_given and (rival := by_caller.setdefault((pair.hook, pair.caller), pair)) is not pair:
                return WrongSite(pair, rival)
        return None


def _spellings(original: Original) -> dict[str, str]:
    """Return each caller by all the ways to write it: as JSON, as a disassembler, and by the probe's name."""
    familiar, notes = familiar_names(original.log), original.log.notes
    spellings = {}
    for caller in original.caller_names:
        spellings[_normal(caller)] = spellings[_normal(familiar(caller).partition(" in ")[0])] = caller
        module, _, offset = caller.rpartition("+")
        if notes.main and module == notes.main.name:
            spellings[hex(notes.linked_base + int(offset, 16))] = caller
    return spellings


def _normal(caller: str) -> str:
    """Return an address without its leading zeros and in lower case, and any other text as it is."""
    module, plus, offset = caller.rpartition("+")
    try:
        return f"{module}{plus}{int(offset, 16):#x}"
    except ValueError:
        return caller
