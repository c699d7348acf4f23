"""The sources of variation on each system, which linux.yaml and windows.yaml list."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from twinrun import yamlfile
from twinrun.numbers import Integer
from twinrun.yamlfile import Model

SourceKind = Literal["clock", "random", "process", "thread", "seed", "hook"]
"""The last is a pin of the probe's own."""


class VariationSource(Model):
    kind: SourceKind
    at: str
    only: dict[str, str] = Field(default_factory=dict)
    fields: dict[str, Any]
    """Each way in which it hands its value over. The first is always there."""
    tick: Integer | None = None
    """How many of a clock's units are a second."""
    value: Integer | None = None
    """What to pin it to, where no value that a run had would be safe."""
    machine: str | None = None
    """The only processor on which it is what it says."""

    @property
    def function(self) -> str:
        return self.at.rpartition("!")[2]

    def hook(self, field: str) -> dict[str, Any]:
        """As a probe writes it."""
        return {
            "at": self.at,
            **({"only": self.only} if self.only else {}),
            "fields": {field: self.fields[field]},
        }


class Catalogue(Model):
    libraries: str
    """Matches the modules that use ids to address threads and locks, and so must see the real ones."""
    pointer_size: Integer | None = None
    """That of the programs whose clocks have these fields, if it matters."""
    sources: dict[str, VariationSource]


def catalogue_for(system: str) -> Catalogue:
    """`system` is as a capture gives it, such as `Linux x86_64`."""
    name, _, machine = system.partition(" ")
    whole = yamlfile.load(Path(__file__).with_name(f"{name.lower()}.yaml"), Catalogue)
    sources = {key: each for key, each in whole.sources.items() if each.machine in (None, machine)}
    return whole.model_copy(update={"sources": sources})
