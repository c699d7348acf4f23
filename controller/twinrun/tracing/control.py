"""Judges whether tracing leaves a program's outputs alone, by comparing traced runs with untraced ones."""

from collections.abc import Sequence
from typing import Literal

from twinrun.verdicts.luck import coincidence

Effect = Literal["none", "varies anyway", "changes", "unknown"]
MOST_UNTRACED = 16
_CONVINCING = 0.001


def effect_of_tracing(traced: Sequence[str], untraced: Sequence[str]) -> Effect:
    """Return what the results of one setting's runs show. If that is `unknown`, more untraced runs may settle it."""
    if len({*traced, *untraced}) == 1:
        return "none"
    if len(set(untraced)) > 1 and len(set(traced)) > 1:
        return "varies anyway"
    steady, others = (untraced, traced) if len(set(untraced)) == 1 else (traced, untraced)
    is_apart = set(traced).isdisjoint(untraced) and len(untraced) == MOST_UNTRACED
    return "changes" if is_apart or coincidence(steady, others) <= _CONVINCING else "unknown"
