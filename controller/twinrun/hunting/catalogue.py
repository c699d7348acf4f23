"""The sources of variation on each system, which linux.yaml and windows.yaml list."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from twinrun import yamlfile
from twinrun.numbers import Integer
from twinrun.yamlfile import Model

SourceKind = Literal["clock", "random", "process", "thread", "seed", "hook"]
"""What a source gives: `process` and `thread` are ids, and `hook` stands for a pin of the probe's own."""


class VariationSource(Model):
    """A function whose answer differs from process to process. `at`, `only` and `fields` are as in a hook."""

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
        """Return a hook that records one of the fields, in the form that a probe has it."""
        hook: dict[str, Any] = {"at": self.at}
        if self.only:
            hook["only"] = self.only
        hook["fields"] = {field: self.fields[field]}
        return hook


class Catalogue(Model):
    """All the sources that a hunt watches on one system."""

    libraries: str | None = None
    """A pattern that matches the modules that use ids to address threads and locks, and so must see the real ones.

    Windows needs none, since there a run says which DLLs are the system's.
    """
    pointer_size: Integer | None = None
    """If set, the clocks' fields are right only for programs whose pointers have this size."""
    sources: dict[str, VariationSource]


def catalogue_for(system: str) -> Catalogue:
    """Return the catalogue for a system as a capture names it, such as `Linux x86_64`."""
    name, _, machine = system.partition(" ")
    whole = yamlfile.load(Path(__file__).with_name(f"{name.lower()}.yaml"), Catalogue)
    sources = {key: source for key, source in whole.sources.items() if source.machine in (None, machine)}
    return whole.model_copy(update={"sources": sources})
