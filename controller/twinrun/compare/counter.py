"""A check on the capture itself: do its commands account for the rise of the counter in its saves?"""

from dataclasses import asdict, dataclass
from typing import Any

from twinrun.captures.batches import Batch, last_turn
from twinrun.captures.capture import Capture
from twinrun.captures.layouts import declared
from twinrun.captures.values import Gap
from twinrun.compare.files import read_leaves
from twinrun.errors import UsageError
from twinrun.probe.command_schema import CounterSpec


@dataclass(frozen=True)
class CounterCheck:
    leaf: str
    before: int | None
    after: int | None
    computed: int | None
    terms: dict[str, int]
    """What the turn itself and each step add to `computed`."""
    doubts: tuple[str, ...]
    """Why a number is missing."""

    @property
    def holds(self) -> bool | None:
        if self.before is None or self.after is None or self.computed is None:
            return None
        return self.after - self.before == self.computed

    @property
    def exit_status(self) -> int:
        return {True: 0, False: 1, None: 3}[self.holds]

    def as_json(self) -> dict[str, Any]:
        return {**asdict(self), "holds": self.holds}

    def __str__(self) -> str:
        name = self.leaf.rpartition("/")[2]
        if self.before is None or self.after is None or self.computed is None:
            return f"{name} cannot be checked: {'; '.join(self.doubts)}."
        terms = " + ".join(f"{cost} {step}" for step, cost in self.terms.items())
        saves = f"the saves go from {self.before} to {self.after}, a rise of {self.after - self.before}"
        return (
            f"{name} {'holds' if self.holds else 'does not hold'}: the commands cost {self.computed} ({terms}), "
            f"and {saves}."
        )


def cost(batch: Batch, spec: CounterSpec) -> tuple[dict[str, int], list[str]]:
    """The terms of a batch's cost, and why they may not be all."""
    terms = {"turn": spec.turn}
    doubts = [f"the batch is {batch.gap.reason}"] if batch.gap else []
    for command in batch.commands:
        if not (price := spec.costs.get(command.step, 0)):
            continue
        if command.counted:
            terms[command.step] = terms.get(command.step, 0) + price
        else:
            why = (
                command.fields.reason
                if isinstance(command.fields, Gap)
                else "a vector whose elements have no `size`"
            )
            doubts.append(f"{command.step} of player {command.player} is {why}")
    return terms, doubts


def check_counter(capture: Capture) -> CounterCheck | None:
    """For the last turn, which is the one that the saves enclose. None if there is nothing to check."""
    commands = declared(capture).commands
    if not commands or not commands.counter or not capture.calls:
        return None
    spec = commands.counter
    last = last_turn(capture)
    terms, doubts = cost(last, spec) if last else ({}, ["no turn's batch was recorded"])
    computed = None if doubts else sum(terms.values())

    def read(output: str) -> int | None:
        try:
            values = list(read_leaves(capture.output(output.replace("\\", "/")), spec.leaf).values())
        except UsageError as error:
            doubts.append(error.cause.rstrip("."))
            return None
        if len(values) == 1 and isinstance(values[0], int):
            return values[0]
        doubts.append(f"{output} does not have one whole number at {spec.leaf}")
        return None

    return CounterCheck(spec.leaf, read(spec.before), read(spec.after), computed, terms, tuple(doubts))
