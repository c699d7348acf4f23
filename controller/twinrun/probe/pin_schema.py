"""Pins as a probe writes them."""

from typing import Any, Self

from pydantic import Field, model_validator

from twinrun.probe.place_schema import PlaceSpec, one_of
from twinrun.yamlfile import Model


class PinSpec(Model):
    """A value to replace. Plain text is short for `field`. With no values, a logged run's are replayed."""

    field: str
    caller: PlaceSpec | None = None
    """Only the calls that return to this place."""
    by: str | None = None
    """The field whose value chooses among `values`."""
    value: str | None = None
    """The same for every call."""
    values: str | tuple[str, ...] | dict[str, str | tuple[str, ...]] | None = None
    """In call order or, with `by`, for each key: `32=0xe70a4703,496=0x0c63ca36`."""
    source: str | None = Field(None, alias="from")
    """A capture to replay."""
    sweep: bool = False
    """Whether this is the pin that a sweep varies."""

    @classmethod
    def shorthand(cls, data: Any) -> Any:
        return {"field": data} if isinstance(data, str) else data

    @property
    def has_values(self) -> bool:
        return (self.value, self.values, self.source) != (None, None, None)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.has_values:
            one_of(self, "value", "values", "source")
        return self
