"""The keys of a probe that concern predictions."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from twinrun.errors import suggest
from twinrun.numbers import Integer
from twinrun.probe.keys import listed, one_of
from twinrun.probe.outcomes.values import ValueSpec
from twinrun.yamlfile import MisplacedError, Model

MAX_PREDICTIONS = 200
TestingCommand = Literal["check", "run", "sweep"]


def _hash(text: str) -> str:
    """Read a SHA-256 or its start. It may end with the dots that twinrun prints after a shortened one."""
    digits = text.lower().rstrip(".…")
    if not re.fullmatch("[0-9a-f]{8,64}", digits):
        raise ValueError("write the SHA-256, or at least its first 8 hexadecimal digits")
    return digits


_Leaves = Annotated[Integer, Field(ge=0)]


class ScoreSpec(Model):
    """The score that the engine will have on each sample of a match. Give any of its counts."""

    baseline: _Leaves | None = None
    closed: _Leaves | None = None
    regressed: _Leaves | None = None
    remaining: _Leaves | None = None

    @property
    def counts(self) -> dict[str, int]:
        """The counts that are given, by name."""
        return self.model_dump(exclude_none=True)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.counts:
            raise ValueError("give one or more of baseline, closed, regressed and remaining")
        return self


class PredictionSpec(Model):
    """What the runs will show. Give one of `verdict`, `sha256`, `calls`, `value` and `score`."""

    verdict: (
        Literal["reproducible", "reproducible-when-pinned", "varies", "perturbed", "matches", "departs"]
        | None
    ) = None
    sha256: Annotated[str, AfterValidator(_hash)] | None = None
    """The SHA-256 of an output, or its first 8 digits or more."""
    output: str | None = None
    """The output that `sha256` is about, if there are several."""
    calls: Annotated[dict[str, Annotated[Integer, Field(ge=0)]], Field(min_length=1)] | None = None
    """How often each of these hooks fires."""
    value: ValueSpec | None = None
    """A leaf, an output's text, a hook's field or a region's word cost."""
    equals: Any = None
    """What every match of `value` is, or a list of all the matches in order."""
    one_of: Annotated[tuple[Any, ...], BeforeValidator(listed), Field(min_length=1)] | None = None
    """What every match of `value` is among."""
    score: ScoreSpec | None = None
    arm: Literal["bare", "log", "pin"] | None = None
    """By default every arm that can test it."""
    workload: Literal["main", "control"] = "main"
    tested_by: Annotated[tuple[TestingCommand, ...], BeforeValidator(listed), Field(min_length=1)] | None = (
        None
    )
    """The commands whose runs it is about. By default all."""

    @property
    def needs_hooks(self) -> bool:
        """Whether only a run with hooks can test it."""
        return bool(self.calls or (self.value and (self.value.hook or self.value.words)))

    @property
    def is_about_the_engine(self) -> bool:
        """Whether only a match can test it."""
        return bool(self.score) or self.verdict in ("matches", "departs")

    @model_validator(mode="after")
    def _can_be_tested(self) -> Self:
        one_of(self, "verdict", "sha256", "calls", "value", "score")
        if self.value:
            one_of(self, "equals", "one_of")
        elif self.equals is not None or self.one_of:
            raise ValueError("`equals` and `one_of` go with `value`")
        if self.output and not self.sha256:
            raise ValueError("`output` goes with `sha256`")
        if self.is_about_the_engine and (self.arm or self.workload == "control" or self.tested_by):
            raise ValueError("only `match` tests this, so it takes no `arm`, `workload` or `tested_by`")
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
        """Refuse a prediction about a hook or a control that the probe lacks, before any run is spent on it."""
        probe = dict(self)
        hooks = probe.get("hooks", {})
        for name, prediction in self.predictions.items():
            named = list(prediction.calls or ())
            if prediction.value and prediction.value.hook:
                named.append(prediction.value.hook)
            for hook in named:
                if hook not in hooks:
                    raise MisplacedError(
                        "predictions", f"{name}: there is no hook {hook!r}. {suggest(hook, list(hooks))}"
                    )
            if prediction.workload == "control" and not probe.get("control"):
                raise MisplacedError("predictions", f"{name}: the probe has no `control`")
        return self
