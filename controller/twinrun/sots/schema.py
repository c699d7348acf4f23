"""The keys that the game adds to a probe. They say how to read the commands and seeds in its captures."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from twinrun.numbers import Integer
from twinrun.probe.keys import DeclaredName
from twinrun.probe.structures.walks import Word
from twinrun.yamlfile import MisplacedError, Model


class NamesSpec(Model):
    """A hook that sees the name which a block knows only by its id."""

    hook: DeclaredName
    field: DeclaredName
    beside: Word
    """The block's field that holds the id."""


class CounterSpec(Model):
    """A leaf of the saves that rises with the commands."""

    leaf: str
    before: str
    """The output that is written before the turn."""
    after: str
    turn: Integer = 0
    """The rise in a turn without commands."""
    costs: dict[Word, Integer]
    """The rise for a set gate, or for each element of a list. Steps that are left out are free."""


class CommandsSpec(Model):
    """Where a capture has the players' turn commands, and in what order the game applies them."""

    hook: DeclaredName
    field: DeclaredName
    """The walk that records a batch of blocks."""
    order: Annotated[tuple[Word, ...], Field(min_length=1)]
    """A block's gates and lists, as they are applied: each for all players before the next."""
    load_time_blocks: Integer | None = None
    """A batch of this many blocks comes from loading, and is no turn."""
    names: NamesSpec | None = None
    counter: CounterSpec | None = None

    @model_validator(mode="after")
    def _steps_are_listed_once(self) -> Self:
        for step in self.order:
            if self.order.count(step) > 1:
                raise MisplacedError("order", f"{step} is in `order` twice")
        costs = self.counter.costs if self.counter else {}
        for step in costs:
            if step not in self.order:
                raise MisplacedError("counter", f"{step} has a cost, but is not in `order`")
        return self


class SeedsSpec(Model):
    """The calls whose seeds `export` lists."""

    hook: DeclaredName
    key: DeclaredName
    """The field that says who got the seed."""
    field: DeclaredName = "seed"


class SotsKeys(Model):
    commands: CommandsSpec | None = None
    exported_seeds: SeedsSpec | None = None
