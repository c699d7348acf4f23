"""Sorts a hunt's sites into the lists of its summary, so that each is in one list at most."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from twinrun.hunting.sites import Site


@dataclass(frozen=True)
class Fates:
    """What became of the sites that are not pinned."""

    covered: list[Site]
    ruled_out: list[Site]
    not_pinned: dict[Site, str]


def fates(
    sites: Sequence[Site],
    *,
    pinned: Collection[Site],
    covered: Collection[Site],
    refused: Mapping[Site, str],
    pinned_by_probe: Collection[str],
) -> Fates:
    """Sort the sites. `pinned_by_probe` has the callers whose calls a hook of the probe's own pins."""
    found = Fates([], [], {})
    for site in dict.fromkeys(sites):
        if site in pinned or site.caller in pinned_by_probe:
            continue
        if site in covered:
            found.covered.append(site)
        elif site in refused:
            found.not_pinned[site] = refused[site]
        else:
            found.ruled_out.append(site)
    return found
