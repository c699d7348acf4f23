"""The keys of a probe that concern predictions."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from twinrun.errors import suggest
from twinrun.numbers import Integer
from twinrun.probe.place_schema import listed, one_of
from twinrun.probe.value_schema import ValueSpec
from twinrun.yamlfile import MisplacedError, Model

MAX_PREDICTIONS = 200
Command = Literal["check", "run", "sweep"]


def _hash(text: str) -> str:
    digits = text.lower().rstrip(".…")
    if not re.fullmatch("[0-9a-f]{8,64}", digits):
        raise ValueError("write the SHA-256, or at least its first 8 hexadecimal digits")
    return digits


class PredictionSpec(Model):
    """One of `verdict`, `sha256`, `calls` and `value`."""

    verdict: Literal["reproducible", "reproducible-when-pinned", "varies", "perturbed"] | None = None
    sha256: Annotated[str, AfterValidator(_hash)] | None = None
    """An output's, or its first 8 digits or more."""
    output: str | None = None
    """The one that `sha256` is of, if there are several."""
    calls: Annotated[dict[str, Annotated[Integer, Field(ge=0)]], Field(min_length=1)] | None = None
    """How often each of these hooks fires."""
    value: ValueSpec | None = None
    """A leaf, an output's text, a hook's field or a region's word cost."""
    equals: Any = None
    """What every match of `value` is, or a list of all the matches in order."""
    one_of: Annotated[tuple[Any, ...], BeforeValidator(listed), Field(min_length=1)] | None = None
    """What every match of `value` is among."""
    arm: Literal["bare", "log", "pin"] | None = None
    """By default every arm that can test it."""
    workload: Literal["main", "control"] = "main"
    tested_by: Annotated[tuple[Command, ...], BeforeValidator(listed), Field(min_length=1)] | None = None
    """The commands whose runs it is about. By default all."""

    @property
    def needs_hooks(self) -> bool:
        return bool(self.calls or (self.value and (self.value.hook or self.value.words)))

    @model_validator(mode="after")
    def _can_be_tested(self) -> Self:
        one_of(self, "verdict", "sha256", "calls", "value")
        if self.value:
            one_of(self, "equals", "one_of")
        elif self.equals is not None or self.one_of:
            raise ValueError("`equals` and `one_of` go with `value`")
        if self.output and not self.sha256:
            raise ValueError("`output` goes with `sha256`")
        if self.verdict and (self.arm or self.workload == "control"):
            raise ValueError("a verdict is about all the runs, so it takes no `arm` or `workload`")
        if self.needs_hooks and self.arm == "bare":
            raise ValueError("the bare arm has no hooks, so it cannot test this")
        return self


class PredictionKeys(Model):
    predictions: Annotated[dict[str, PredictionSpec], Field(max_length=MAX_PREDICTIONS)] = Field(
        default_factory=dict
    )
    """What the runs will show, each under a name of your choice."""

    @model_validator(mode="after")
    def _about_this_probe(self) -> Self:
        """A misspelt name should cost a moment, not a night of runs."""
        probe = dict(self)
        hooks = probe.get("hooks", {})
        for name, prediction in self.predictions.items():
            value = prediction.value
            named = [*(prediction.calls or ()), *([value.hook] if value and value.hook else ())]
            for hook in (each for each in named if each not in hooks):
                raise MisplacedError(
                    "predictions", f"{name}: there is no hook {hook!r}. {suggest(hook, list(hooks))}"
                )
            if prediction.workload == "control" and not probe.get("control"):
                raise MisplacedError("predictions", f"{name}: the probe has no `control`")
        return self
