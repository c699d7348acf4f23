"""The keys of a pin, which replaces the value of one of a hook's fields."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from twinrun.numbers import Integer
from twinrun.probe.keys import one_of
from twinrun.probe.places.schema import PlaceSpec
from twinrun.yamlfile import Model


class PinSpec(Model):
    """A value to replace. Plain text is short for `field`. With no values, a logged run's are replayed."""

    field: str
    caller: PlaceSpec | None = None
    """Only the calls that return to this place."""
    by: str | None = None
    """The field whose value chooses among `values`."""
    value: str | tuple[str, ...] | None = None
    """The same for every call. For `bytes` with a type, it may be a list of numbers."""
    tick: Annotated[Integer, Field(gt=0, lt=1 << 32)] | None = None
    """Makes `value` a clock that a program can wait on: how many of its units are a second."""
    hold: Annotated[Integer, Field(ge=0, lt=1 << 31)] = 0
    """For how many calls that clock stands still before it runs."""
    seed: Annotated[Integer, Field(ge=0, lt=1 << 32)] | None = None
    """Derives another value for each call from this number, so the values never run out."""
    values: str | tuple[str, ...] | dict[str, str | tuple[str, ...]] | None = None
    """In call order or, with `by`, for each key: `32=0xe70a4703,496=0x0c63ca36`."""
    source: str | None = Field(None, alias="from")
    """A capture to replay."""
    sweep: bool = False
    """Whether this is the pin that a sweep varies."""
    range: tuple[str, str] | None = None
    """The lowest and the highest value that a sweep or `seed` may derive. A float stays below the highest."""
    optional: bool = False
    """Whether it is fine for a run to make no call that this pins."""

    @classmethod
    def shorthand(cls, data: Any) -> Any:
        return {"field": data} if isinstance(data, str) else data

    @property
    def has_values(self) -> bool:
        """Whether the pin says where its values come from. If it does not, a logged run supplies them."""
        return any(source is not None for source in (self.value, self.values, self.source, self.seed))

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.has_values:
            one_of(self, "value", "values", "source", "seed")
        if self.tick and self.value is None:
            raise ValueError("`tick` needs `value`, the time at which the clock starts")
        if self.hold and not self.tick:
            raise ValueError("`hold` needs `tick`, the number of the clock's units in a second")
        return self
