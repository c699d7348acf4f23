"""Tests a probe's predictions against captures."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from twinrun.captures.capture import Capture
from twinrun.captures.equality import matches
from twinrun.captures.faults import faults
from twinrun.captures.notes import Notes
from twinrun.compare.values import read_values, storage_of
from twinrun.errors import UsageError
from twinrun.predictions.on_record import Stated, declarations
from twinrun.predictions.rules import Reading, Status, Tested, on_readings, on_verdict
from twinrun.probe.prediction_schema import PredictionSpec, TestingCommand
from twinrun.probe.schema import ProbeSpec
from twinrun.probe.value_schema import ValueSpec
from twinrun.probe.withheld import NOTHING, Withheld
from twinrun.wording import short

Seen = tuple[bool | None, str]
_CLAIMS = 4


@dataclass(frozen=True)
class Trial:
    """The runs of one setting of a probe's variables, and what the probe states under that setting."""

    stated: Stated
    captures: Sequence[Capture]


def evaluate(
    spec: ProbeSpec,
    captures: Sequence[Capture],
    verdict: str | None = None,
    *,
    sweep: bool = False,
    whole: bool = True,
    withheld: Withheld = NOTHING,
) -> tuple[Tested, ...]:
    """Test the predictions on runs that all had the same variables."""
    return evaluate_trials(
        [Trial(Stated.by(spec, declarations(spec, withheld)), captures)], verdict, sweep=sweep, whole=whole
    )


def evaluate_trials(
    trials: Sequence[Trial], verdict: str | None = None, *, sweep: bool = False, whole: bool = True
) -> tuple[Tested, ...]:
    """`verdict` is a check's. A sweep tests its declared outcome set itself, and is not `whole` if partial."""
    command: TestingCommand = "sweep" if sweep else "check" if verdict else "run"
    first = trials[0].stated
    tested = []
    for name, prediction in first.predictions.items():
        about = [each for each in trials if command in (each.stated.predictions[name].tested_by or [command])]
        result: tuple[Status, str]
        if not about:
            result = "untested", f"it is left to {' and '.join(prediction.tested_by or ())}"
        elif prediction.verdict:
            result = on_verdict(prediction.verdict, None if sweep else verdict)
        else:
            result = _on_trials(name, about, whole=whole)
        claims = dict.fromkeys(_claim(each.stated.predictions[name]) for each in trials)
        tested.append(Tested(name, by_setting(list(claims)), *result))
    if first.sweep.declared and not sweep:
        claim = f"the outcomes are {', '.join(map(_spelled, first.sweep.declared))}"
        tested.append(Tested("outcome set", claim, "untested", "it is left to sweep"))
    return tuple(tested)


def by_setting(claims: Sequence[str]) -> str:
    """Join what one prediction says under the different settings of a sweep."""
    if len(claims) == 1:
        return claims[0]
    shown = [*claims[:_CLAIMS], "..."] if len(claims) > _CLAIMS else claims
    return f"by setting: {'; '.join(shown)}"


def _on_trials(name: str, trials: Sequence[Trial], *, whole: bool) -> tuple[Status, str]:
    readings = [_readings(name, each) for each in trials]
    status, detail = on_readings([one for each in readings for one in each], whole=whole)
    if status == "held" and not all(any(one.foretold for one in each) for each in readings):
        return "untested", "it fits, but under some settings every run is older than the prediction"
    return status, detail


def _readings(name: str, trial: Trial) -> list[Reading]:
    prediction = trial.stated.predictions[name]
    known: dict[object, Seen] = {}
    readings = []
    for each in trial.captures:
        about = each.request.role == prediction.workload and prediction.arm in (None, each.arm)
        if not about or (prediction.needs_hooks and each.arm == "bare"):
            continue
        # Runs with the same outputs have the same leaves, and a save is slow to read.
        key = each.folder if prediction.needs_hooks else each.result
        if unsound := faults(each):
            seen: Seen = None, f"a run is inconclusive: {unsound[0]}"
        elif key in known:
            seen = known[key]
        else:
            seen = known[key] = _read(prediction, trial.stated.applied_to(each))
        readings.append(Reading(each.folder.name, *seen, foretold=trial.stated.foretold(name, each)))
    return readings


def _read(prediction: PredictionSpec, capture: Capture) -> Seen:
    try:
        if prediction.sha256:
            return _hash(prediction.sha256, prediction.output, capture)
        if prediction.calls:
            return _calls(prediction.calls, capture)
        assert prediction.value
        return _value(prediction, prediction.value, capture)
    except UsageError as error:
        return None, f"{error.cause} {error.fix}"


def _hash(wanted: str, output: str | None, capture: Capture) -> Seen:
    if output is None and len(capture.outputs) > 1:
        return None, f"there are several outputs; name one as `output`: {', '.join(capture.outputs)}"
    if (name := output or next(iter(capture.outputs))) not in capture.outputs:
        return False, f"no output {name}"
    found = capture.outputs[name]["sha256"]
    return found.startswith(wanted), found[: max(len(wanted), 16)]


def _calls(wanted: dict[str, int], capture: Capture) -> Seen:
    instrument, placed = capture.request.instrument, Notes(capture).places
    hooked = {hook["name"] for hook in (instrument["hooks"] if instrument else ()) if hook["at"] in placed}
    if odd := [hook for hook in wanted if hook in hooked and capture.calls[hook] != wanted[hook]]:
        return False, ", ".join(f"{capture.calls[hook]:,} of {hook}" for hook in odd)
    if unhooked := [hook for hook in wanted if hook not in hooked]:
        return None, f"the place of {unhooked[0]} was not found, so its calls were not counted"
    return True, ""


def _value(prediction: PredictionSpec, value: ValueSpec, capture: Capture) -> Seen:
    found = read_values(capture, value)
    if not found:
        return False, "no such leaf" if value.leaf else "no such call"
    same = partial(matches, storage=storage_of(capture, value))
    allowed = prediction.one_of or (prediction.equals,)
    odd = [each for each in found if not _has_gap(each) and not any(same(each, one) for one in allowed)]
    if isinstance(listing := prediction.equals, list) and not any(isinstance(each, list) for each in found):
        fits = len(found) == len(listing) and all(
            _has_gap(a) or same(a, b) for a, b in zip(found, listing, strict=True)
        )
        odd = [] if fits else [found]
    if odd:
        return False, short(json.dumps(odd[0], ensure_ascii=False))
    if gaps := [each for each in found if _has_gap(each)]:
        return None, f"a value was not recorded whole: {short(json.dumps(gaps[0]))}"
    return True, ""


def _has_gap(value: Any) -> bool:
    if isinstance(value, dict):
        return "gap" in value or any(map(_has_gap, value.values()))
    return isinstance(value, list) and any(map(_has_gap, value))


def _claim(prediction: PredictionSpec) -> str:
    if prediction.verdict:
        return f"the verdict is {prediction.verdict}"
    if prediction.value:
        wanted = f"one of {_spelled(prediction.one_of)}" if prediction.one_of else _spelled(prediction.equals)
        claim = f"{_subject(prediction.value)} is {wanted}"
    elif prediction.calls:
        claim = "the calls are " + ", ".join(
            f"{calls:,} of {hook}" for hook, calls in prediction.calls.items()
        )
    else:
        claim = f"the SHA-256 of {prediction.output or 'the output'} starts {prediction.sha256}"
    scope = [f"the {prediction.arm} arm"] * bool(prediction.arm) + ["the control"] * (
        prediction.workload != "main"
    )
    return f"{claim} in {' of '.join(scope)}" if scope else claim


def _subject(value: ValueSpec) -> str:
    if value.leaf:
        return f"{value.file}:{value.leaf}" if value.file else value.leaf
    subject = value.text or (
        f"the word cost of {value.words}" if value.words else f"{value.hook}.{value.field}"
    )
    return f"{subject} where {_spelled(value.where)}" if value.where else subject


def _spelled(written: Any) -> str:
    if isinstance(written, dict):
        return "{" + ", ".join(f"{key}: {_spelled(each)}" for key, each in written.items()) + "}"
    if isinstance(written, list | tuple):
        return f"[{', '.join(map(_spelled, written))}]"
    return str(written) or '""'
