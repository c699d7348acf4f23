"""The sources of variation on each system, which linux.yaml and windows.yaml list."""

import re
from collections.abc import Collection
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


class Observer(Model):
    """A function that shows what a run does with files or generators. `at` and `fields` are as in a hook.

    The field `file` is a descriptor or a handle. An `open` also has the `path`, and a `read` a hash of the `content`.
    """

    does: Literal["open", "read", "write", "close", "draw"]
    at: str
    fields: dict[str, Any] = Field(default_factory=dict)
    generator: str = ""
    """Which generator a `draw` advances."""

    def hook(self) -> dict[str, Any]:
        return {"at": self.at, "fields": self.fields, "optional": "true"}


class Allocator(Model):
    """A function that returns a block of memory without clearing it."""

    at: str
    size: str
    """The argument that has the block's size."""

    def hook(self, fill: int) -> dict[str, Any]:
        """Return a hook that fills each block with this byte, and records only the first."""
        return {
            "at": self.at,
            "optional": "true",
            "fields": {"block": {"bytes": "ret", "size": self.size, "limit": "1"}},
            "pin": [{"field": "block", "value": f"{fill:02x}", "optional": "true"}],
        }


class Catalogue(Model):
    """All the sources that a hunt watches on one system."""

    libraries: str | None = None
    """A pattern that matches the modules that use ids to address threads and locks, and so must see the real ones.

    Windows needs none, since there a run says which DLLs are the system's.
    """
    pointer_size: Integer | None = None
    """If set, the clocks' fields are right only for programs whose pointers have this size."""
    sources: dict[str, VariationSource]
    allocators: dict[str, Allocator]
    observers: dict[str, Observer]

    def is_library(self, module: str) -> bool:
        return bool(self.libraries and re.search(self.libraries, module))


def unused_name(name: str, taken: Collection[str]) -> str:
    """Return a name for one of the hunt's hooks that the probe's own hooks have not `taken`."""
    while name in taken:
        name += "_"
    return name


def catalogue_for(system: str) -> Catalogue:
    """Return the catalogue for a system as a capture names it, such as `Linux x86_64`."""
    name, _, machine = system.partition(" ")
    whole = yamlfile.load(Path(__file__).with_name(f"{name.lower()}.yaml"), Catalogue)
    sources = {key: source for key, source in whole.sources.items() if source.machine in (None, machine)}
    return whole.model_copy(update={"sources": sources})
