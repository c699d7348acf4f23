"""Checks a capture against itself: its commands must account for the rise of a counter in its saves."""

from dataclasses import dataclass

from twinrun.captures.capture import Capture
from twinrun.captures.declared import declared_keys
from twinrun.captures.values import Gap
from twinrun.compare.files import read_leaves
from twinrun.errors import UsageError
from twinrun.jsonable import Jsonable
from twinrun.sots.batches import CommandBatch, last_turn
from twinrun.sots.schema import CounterSpec, SotsKeys


@dataclass(frozen=True)
class CounterCheck(Jsonable):
    """The counter in the saves before and after a turn, and the rise that the turn's commands should cause."""

    leaf: str
    before: int | None
    after: int | None
    computed: int | None
    terms: dict[str, int]
    """What the turn itself and each step add to `computed`."""
    doubts: tuple[str, ...]
    """Why a number is missing."""
    holds: bool | None
    """Whether the counter rose by `computed`, or None if a number is missing."""

    @property
    def exit_status(self) -> int:
        return {True: 0, False: 1, None: 3}[self.holds]

    def __str__(self) -> str:
        name = self.leaf.rpartition("/")[2]
        if self.before is None or self.after is None or self.computed is None:
            return f"{name} cannot be checked: {'; '.join(self.doubts)}."
        verdict = "holds" if self.holds else "does not hold"
        terms = " + ".join(f"{cost} {step}" for step, cost in self.terms.items())
        return (
            f"{name} {verdict}: the commands cost {self.computed} ({terms}), "
            f"and the saves go from {self.before} to {self.after}, a rise of {self.after - self.before}."
        )


def check_counter(capture: Capture) -> CounterCheck | None:
    """Check the last turn, which is the one that the saves enclose. Return None if there is nothing to check."""
    commands = declared_keys(capture, SotsKeys).commands
    if not commands or not commands.counter or not capture.calls:
        return None
    spec = commands.counter
    terms, doubts = _cost(last_turn(capture, commands), spec)
    computed = None if doubts else sum(terms.values())
    before = _counter_in(capture, spec.before, spec.leaf, doubts)
    after = _counter_in(capture, spec.after, spec.leaf, doubts)
    holds = None
    if before is not None and after is not None and computed is not None:
        holds = after - before == computed
    return CounterCheck(spec.leaf, before, after, computed, terms, tuple(doubts), holds)


def _cost(batch: CommandBatch | None, spec: CounterSpec) -> tuple[dict[str, int], list[str]]:
    """Return what the turn and each of its steps cost, and the reasons why that may not be all."""
    if batch is None:
        return {}, ["no turn's batch was recorded"]
    terms = {"turn": spec.turn}
    doubts = [f"the batch is {batch.gap.reason}"] if batch.gap else []
    for command in batch.commands:
        price = spec.costs.get(command.step, 0)
        if not price:
            continue
        if command.counted:
            terms[command.step] = terms.get(command.step, 0) + price
        elif isinstance(command.fields, Gap):
            doubts.append(f"{command.step} of player {command.player} is {command.fields.reason}")
        else:
            doubts.append(
                f"{command.step} of player {command.player} is a vector whose elements have no `size`"
            )
    return terms, doubts


def _counter_in(capture: Capture, output: str, leaf: str, doubts: list[str]) -> int | None:
    """Return the counter in one of the saves. If it cannot be read, add the reason to `doubts`."""
    try:
        values = list(read_leaves(capture.output(output.replace("\\", "/")), leaf).values())
    except UsageError as error:
        doubts.append(error.cause.rstrip("."))
        return None
    if len(values) == 1 and isinstance(values[0], int):
        return values[0]
    doubts.append(f"{output} does not have one whole number at {leaf}")
    return None
