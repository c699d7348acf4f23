"""Adds up the samples of a match: where they first depart, which to debug, and which leaves spoil most."""

from collections import Counter
from collections.abc import Sequence

from twinrun.matching.comparing import TRACE, SampleComparison
from twinrun.matching.finding import DepartureGroup, MatchedSample, SpoilingLeaves

MAX_LEAF_GROUPS = 1_000


def shortest(samples: Sequence[MatchedSample]) -> MatchedSample:
    """Return the sample that departs after the fewest events, and among those the one that differs least."""

    def length(sample: MatchedSample) -> tuple[int, int]:
        return sample.agreed.get(TRACE, sample.events), len(sample.differences) + sample.unlisted

    return min(samples, key=length)


def departure_groups(samples: Sequence[MatchedSample]) -> list[DepartureGroup]:
    """Group the samples that depart by where they first do, the largest group first."""
    by_place: dict[str, list[MatchedSample]] = {}
    for sample in samples:
        if sample.place is not None:
            by_place.setdefault(sample.place, []).append(sample)
    groups = [DepartureGroup(place, len(own), shortest(own).capture) for place, own in by_place.items()]
    return sorted(groups, key=lambda group: -group.samples)


def spoiling_leaves(comparisons: Sequence[SampleComparison]) -> list[SpoilingLeaves]:
    """Rank the groups of remaining leaves by how many samples they spoil, and then by their size."""
    samples: Counter[str] = Counter()
    leaves: Counter[str] = Counter()
    regressed: Counter[str] = Counter()
    untouched: Counter[str] = Counter()
    for comparison in comparisons:
        samples.update(comparison.leaves.keys())
        leaves.update(comparison.leaves)
        regressed.update(comparison.regressed)
        untouched.update(comparison.untouched)
    ranked = sorted(samples, key=lambda path: (-samples[path], -leaves[path]))
    return [
        SpoilingLeaves(path, samples[path], leaves[path], regressed[path], untouched[path])
        for path in ranked[:MAX_LEAF_GROUPS]
    ]
