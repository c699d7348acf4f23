"""The keys of a probe that concern sweeps."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from twinrun.probe.keys import DeclaredName, listed
from twinrun.probe.outcomes.values import ValueSpec
from twinrun.probe.steps.schema import AnyStep
from twinrun.yamlfile import MisplacedError, Model

MAX_DECLARED = 1_000


class SweepSpec(Model):
    """What a sweep takes as each sample's outcome, and which outcomes are expected."""

    outcome: dict[DeclaredName, ValueSpec] = Field(default_factory=dict)
    """The named values that make a sample's outcome. By default it is the hash of the outputs."""
    declared: Annotated[tuple[Any, ...], BeforeValidator(listed), Field(max_length=MAX_DECLARED)] = ()
    """The outcomes thought possible. With several named values, each member gives all of them by name."""
    # Steps may type a secret, so no capture repeats them.
    reload: tuple[AnyStep, ...] = Field((), exclude=True)
    """Steps that make the running program give one more sample, for `--per-process`."""

    @model_validator(mode="after")
    def _members_fit(self) -> Self:
        """Check that each declared outcome has the shape that `outcome` gives to real ones."""
        for member in self.declared:
            if not self.outcome and not re.fullmatch(r"[0-9a-fA-F]{8,64}", str(member)):
                raise MisplacedError(
                    "declared", f"{member!r} is not the start of a hash: say under `outcome` what it is"
                )
            named = isinstance(member, dict) and member.keys() == self.outcome.keys()
            if member is None or (len(self.outcome) > 1 and not named):
                wanted = ", ".join(f"{name}: VALUE" for name in self.outcome)
                raise MisplacedError("declared", f"write each member as {{{wanted}}}")
        return self


class SweepKeys(Model):
    sweep: SweepSpec = SweepSpec.model_construct()
