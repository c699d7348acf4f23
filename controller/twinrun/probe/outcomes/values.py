"""A named value of a run, as a probe writes it. Outcomes and predictions are made of these."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from twinrun.numbers import integer
from twinrun.probe.keys import one_of
from twinrun.yamlfile import Model

_ONE_CALL = re.compile(r"([^\[\]]+)\[([^\[\]]*)\]\.(.+)")


def _call_number(written: object) -> int:
    if written == "last":
        return -1
    if written == "first":
        return 0
    try:
        return integer(written)
    except ValueError:
        raise ValueError(
            f"{written!r} names no call: write a number from 0, `last`, or -2 for the one before"
        ) from None


class ValueSpec(Model):
    """A value to take from a run. Plain text is short for `leaf` if it starts with a slash, and otherwise for
    `HOOK.FIELD`, or for one call's `HOOK[N].FIELD` or `HOOK[last].FIELD`.
    """

    leaf: str | None = None
    """A path in a save or a JSON output, as `twinrun diff` prints it."""
    file: str | None = None
    """The output that has the leaf, if there are several."""
    text: str | None = None
    """An output whose whole text is the value, without the white space around it."""
    hook: str | None = None
    field: str | None = None
    words: str | None = None
    """A region, for the generator words that each of its calls drew."""
    where: dict[str, str] = Field(default_factory=dict)
    """Only the calls of `hook` or `words` whose fields have these values."""
    call: Annotated[int, BeforeValidator(_call_number)] | None = None
    """Only this one of those calls, counting from 0. `last` is -1, and -2 the one before it."""

    @classmethod
    def shorthand(cls, data: Any) -> Any:
        if not isinstance(data, str):
            return data
        if data.startswith("/"):
            return {"leaf": data}
        if one_call := _ONE_CALL.fullmatch(data):
            return {"hook": one_call[1], "call": one_call[2].strip(), "field": one_call[3]}
        # A generator's hooks have a dot in their names, so the field is what follows the last one.
        hook, dot, field = data.rpartition(".")
        return {"hook": hook, "field": field or None} if dot else {"hook": data}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        one_of(self, "leaf", "text", "hook", "words")
        if (self.hook is None) != (self.field is None):
            raise ValueError("`hook` and `field` go together: write HOOK.FIELD, or a leaf as /Frame/Leaf")
        if self.file and not self.leaf:
            raise ValueError("`file` goes with `leaf`")
        if self.where and not (self.hook or self.words):
            raise ValueError("`where` goes with `hook` or `words`")
        if self.call is not None and not (self.hook or self.words):
            raise ValueError("`call` goes with `hook` or `words`")
        return self
