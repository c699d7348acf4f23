"""What a probe states about its runs, and whether a run had that on record when it was taken."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from twinrun.captures.capture import Capture, damaged
from twinrun.probe.outcomes.predictions import PredictionSpec
from twinrun.probe.outcomes.sweeps import SweepSpec
from twinrun.probe.outcomes.values import ValueSpec
from twinrun.probe.schema import ProbeSpec, WorkloadSpec
from twinrun.probe.withheld import Withheld

_STATEMENTS = ("description", "predictions", "sweep")
"""The keys of `declares` that do not bear on how events are read."""


def declarations(spec: ProbeSpec, withheld: Withheld) -> dict[str, Any]:
    """Return the probe's keys that matter only when a capture is read, as JSON."""
    elsewhere = {*WorkloadSpec.model_fields, "target", "hooks", "control", "engine"}
    declares = spec.model_dump(mode="json", by_alias=True, exclude=elsewhere, exclude_defaults=True)
    return declares | withheld.from_parts({key: declares[key] for key in _STATEMENTS if key in declares})


@dataclass(frozen=True)
class Stated:
    """The predictions and outcomes of a probe under one setting of its variables.

    The workload and the hooks' fields are not here. A run that had others is not a run of this probe.
    """

    predictions: Mapping[str, PredictionSpec]
    sweep: SweepSpec
    declares: Mapping[str, Any]
    """The same with the layouts and generators, as a capture taken now would record it."""

    @classmethod
    def in_probe(cls, spec: ProbeSpec, declares: Mapping[str, Any]) -> Self:
        """Return what the probe states now. `declares` is what `declarations` gives for it."""
        return cls(spec.predictions, spec.sweep, declares)

    @classmethod
    def recorded_in(cls, capture: Capture) -> Self:
        """Return what the probe stated when the capture was taken."""
        declares = _recorded(capture)
        try:
            written = declares.get("predictions", {})
            predictions = {name: PredictionSpec.model_validate(keys) for name, keys in written.items()}
            return cls(predictions, SweepSpec.model_validate(declares.get("sweep", {})), declares)
        except ValueError:
            raise damaged(capture.folder, "its predictions cannot be read") from None

    def applied_to(self, capture: Capture) -> Capture:
        """Return the capture as it reads with these layouts and generators, in place of its own."""
        return capture.declaring(dict(self.declares))

    def foretold(self, name: str, capture: Capture) -> bool:
        """Tell whether the capture has this prediction on record, with all that gives it meaning."""
        on_record = _recorded(capture).get("predictions", {}).values()
        if self.declares["predictions"][name] not in on_record:
            return False
        value = self.predictions[name].value
        return value is None or self._means_the_same(value, capture)

    def foretold_outcomes(self, capture: Capture) -> bool:
        """Tell whether the capture has the declared outcome set on record, with all that gives it meaning."""
        if _recorded(capture).get("sweep") != self.declares.get("sweep"):
            return False
        return all(self._means_the_same(value, capture) for value in self.sweep.outcome.values())

    def _means_the_same(self, value: ValueSpec, capture: Capture) -> bool:
        """Tell whether the value is read as it was then. Only one from events depends on layouts and generators."""
        if not (value.hook or value.words):
            return True
        return _readers(_recorded(capture)) == _readers(self.declares)


def _recorded(capture: Capture) -> dict[str, Any]:
    declares: dict[str, Any] = capture.request.probe.declares
    return declares


def _readers(declares: Mapping[str, Any]) -> str:
    """Return the layouts and generators as text, since the order of a layout's fields decides their offsets."""
    return json.dumps({key: declares[key] for key in sorted(declares) if key not in _STATEMENTS})
