"""Reads from each capture whether it fits a prediction."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from twinrun.captures.capture import Capture
from twinrun.captures.equality import matches
from twinrun.captures.faults import faults
from twinrun.captures.notes import read_notes
from twinrun.compare.values import read_values, storage_of
from twinrun.errors import UsageError
from twinrun.predictions.on_record import Stated
from twinrun.predictions.rules import Reading
from twinrun.probe.outcomes.predictions import PredictionSpec
from twinrun.probe.outcomes.values import ValueSpec
from twinrun.wording import short


class _Fit(NamedTuple):
    fits: bool | None
    """None if the capture cannot tell."""
    found: str = ""
    """The value that does not fit, or why there is none."""


def readings_of(name: str, stated: Stated, captures: Sequence[Capture]) -> list[Reading]:
    """Return a reading of the named prediction from each of the captures that it is about."""
    prediction = stated.predictions[name]
    known: dict[object, _Fit] = {}
    readings = []
    for capture in captures:
        if not _is_about(prediction, capture):
            continue
        if unsound := faults(capture):
            fit = _Fit(None, f"a run is inconclusive: {unsound[0]}")
        else:
            # Runs with the same outputs have the same leaves, and a save is slow to read.
            key = capture.folder if prediction.needs_hooks else capture.result
            if key not in known:
                known[key] = _fit(prediction, stated.applied_to(capture))
            fit = known[key]
        readings.append(Reading(capture.folder.name, fit.fits, fit.found, stated.foretold(name, capture)))
    return readings


def _is_about(prediction: PredictionSpec, capture: Capture) -> bool:
    if prediction.needs_hooks and capture.arm == "bare":
        return False
    return capture.request.role == prediction.workload and prediction.arm in (None, capture.arm)


def _fit(prediction: PredictionSpec, capture: Capture) -> _Fit:
    try:
        if prediction.sha256:
            return _fit_of_digest(prediction.sha256, prediction.output, capture)
        if prediction.calls:
            return _fit_of_calls(prediction.calls, capture)
        assert prediction.value
        return _fit_of_value(prediction, prediction.value, capture)
    except UsageError as error:
        return _Fit(None, f"{error.cause} {error.fix}")


def _fit_of_digest(wanted: str, output: str | None, capture: Capture) -> _Fit:
    """Test whether an output's SHA-256 starts with the wanted digits. A sole output need not be named."""
    if not capture.outputs:
        return _Fit(None, "only events are outputs, and a `sha256` is that of a file")
    if output is None and len(capture.outputs) > 1:
        return _Fit(None, f"there are several outputs; name one as `output`: {', '.join(capture.outputs)}")
    name = output or next(iter(capture.outputs))
    if name not in capture.outputs:
        return _Fit(False, f"no output {name}")
    found = capture.outputs[name]["sha256"]
    return _Fit(found.startswith(wanted), found[: max(len(wanted), 16)])


def _fit_of_calls(wanted: dict[str, int], capture: Capture) -> _Fit:
    """Test whether each hook was called as often as wanted."""
    instrument, placed = capture.request.instrument, read_notes(capture).places
    hooks = instrument["hooks"] if instrument else []
    hooked = {hook["name"] for hook in hooks if hook["at"] in placed or hook.get("from_script")}
    if odd := [hook for hook in wanted if hook in hooked and capture.calls[hook] != wanted[hook]]:
        return _Fit(False, ", ".join(f"{capture.calls[hook]:,} of {hook}" for hook in odd))
    if unhooked := [hook for hook in wanted if hook not in hooked]:
        return _Fit(None, f"the place of {unhooked[0]} was not found, so its calls were not counted")
    return _Fit(True)


def _fit_of_value(prediction: PredictionSpec, value: ValueSpec, capture: Capture) -> _Fit:
    """Test every value that is found. One that was recorded only in part neither fits nor refutes."""
    found = read_values(capture, value)
    if not found:
        return _Fit(False, "no such leaf" if value.leaf else "no such call")
    same = partial(matches, storage=storage_of(capture, value))

    def may_be(one: Any, wanted: Any) -> bool:
        return _has_gap(one) or same(one, wanted)

    if isinstance(prediction.equals, list) and not any(isinstance(one, list) for one in found):
        # The prediction lists the values in order, rather than giving one that they all have.
        in_order = len(found) == len(prediction.equals) and all(map(may_be, found, prediction.equals))
        odd = [] if in_order else [found]
    else:
        allowed = prediction.one_of or (prediction.equals,)
        odd = [one for one in found if not any(may_be(one, wanted) for wanted in allowed)]
    if odd:
        return _Fit(False, short(json.dumps(odd[0], ensure_ascii=False)))
    if gaps := [one for one in found if _has_gap(one)]:
        return _Fit(None, f"a value was not recorded whole: {short(json.dumps(gaps[0]))}")
    return _Fit(True)


def _has_gap(value: Any) -> bool:
    """Return whether any part of a value was not recorded."""
    if isinstance(value, dict):
        return "gap" in value or any(map(_has_gap, value.values()))
    return isinstance(value, list) and any(map(_has_gap, value))
