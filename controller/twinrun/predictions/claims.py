"""Puts what a prediction claims into words."""

from collections.abc import Sequence
from typing import Any

from twinrun.probe.outcomes.predictions import PredictionSpec
from twinrun.probe.outcomes.values import ValueSpec

_SETTINGS_SHOWN = 4


def claim_of(prediction: PredictionSpec) -> str:
    """Return a phrase such as "the calls are 2 of roll in the pin arm"."""
    if prediction.verdict:
        return f"the verdict is {prediction.verdict}"
    if prediction.score:
        counts = [f"{name} {leaves:,}" for name, leaves in prediction.score.counts.items()]
        return f"the score of each sample is {', '.join(counts)}"
    if prediction.value:
        wanted = f"one of {spelled(prediction.one_of)}" if prediction.one_of else spelled(prediction.equals)
        claim = f"{_subject(prediction.value)} is {wanted}"
    elif prediction.calls:
        counts = [f"{calls:,} of {hook}" for hook, calls in prediction.calls.items()]
        claim = f"the calls are {', '.join(counts)}"
    else:
        claim = f"the SHA-256 of {prediction.output or 'the output'} starts {prediction.sha256}"
    scope = []
    if prediction.arm:
        scope.append(f"the {prediction.arm} arm")
    if prediction.workload != "main":
        scope.append("the control")
    return f"{claim} in {' of '.join(scope)}" if scope else claim


def by_setting(claims: Sequence[str]) -> str:
    """Join what one prediction says under the different settings of a sweep."""
    if len(claims) == 1:
        return claims[0]
    shown = [*claims[:_SETTINGS_SHOWN], "..."] if len(claims) > _SETTINGS_SHOWN else claims
    return f"by setting: {'; '.join(shown)}"


def spelled(written: Any) -> str:
    """Return a value from a probe much as the probe wrote it."""
    if isinstance(written, dict):
        return "{" + ", ".join(f"{key}: {spelled(item)}" for key, item in written.items()) + "}"
    if isinstance(written, list | tuple):
        return f"[{', '.join(map(spelled, written))}]"
    return str(written) or '""'


def _subject(value: ValueSpec) -> str:
    """Return the words for the value that a prediction is about."""
    if value.leaf:
        return f"{value.file}:{value.leaf}" if value.file else value.leaf
    if value.text:
        subject = value.text
    elif value.words:
        subject = f"the word cost of {value.words}"
    else:
        subject = f"{value.hook}.{value.field}"
    if value.call is not None:
        subject += " in the last call" if value.call == -1 else f" in call {value.call}"
    return f"{subject} where {spelled(value.where)}" if value.where else subject
