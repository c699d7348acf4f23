"""Finds which generator objects go out of step at a divergence, or soon after it."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import islice, zip_longest

from twinrun.captures.log import EventLog
from twinrun.compare.fields import Spot
from twinrun.compare.order import Divergence
from twinrun.compare.shared import Shared, fields_of
from twinrun.generators.calls import Generator, GeneratorCall, declared, read_calls
from twinrun.generators.names import ObjectNames
from twinrun.wording import in_function

WINDOW = 5000
"""How many of each generator's calls are looked at."""
Logs = tuple[EventLog, EventLog]
"""The events of the two runs that are compared, a and b."""


@dataclass(frozen=True)
class OutOfStep:
    """A generator object that the two runs use differently."""

    name: str
    """The object's name, as the ledger has it."""
    reason: str


@dataclass(frozen=True)
class _NextCalls:
    """The calls that one run makes to a generator in the divergence's thread, from the divergence on."""

    by_object: dict[str, list[GeneratorCall]]
    goes_on: bool
    """Whether the run may have more calls than were looked at."""


def out_of_step(logs: Logs, common: Shared, first: Divergence) -> list[OutOfStep]:
    """Return the objects that go out of step, the earliest first."""
    found: list[tuple[int, OutOfStep]] = []
    in_b = {generator.name: generator for generator in declared(logs[1].source)}
    for generator in declared(logs[0].source):
        if generator.name not in in_b:
            continue
        ours = _next_calls(logs[0], generator, common, first.a)
        theirs = _next_calls(logs[1], in_b[generator.name], common, first.b)
        for name in ours.by_object | theirs.by_object:
            for a, b in zip_longest(ours.by_object[name], theirs.by_object[name]):
                if (a is None and ours.goes_on) or (b is None and theirs.goes_on):
                    break
                if reason := _difference(logs, common, a, b):
                    found.append((_calls_since(first, a, b), OutOfStep(name, reason)))
                    break
    found.sort(key=lambda pair: pair[0])
    return [entry for _, entry in found]


def _calls_since(first: Divergence, a: GeneratorCall | None, b: GeneratorCall | None) -> int:
    """Return how many calls after the divergence the earlier of these two was made."""
    return min(call.seq - spot.seq for call, spot in ((a, first.a), (b, first.b)) if call and spot)


def _next_calls(log: EventLog, generator: Generator, common: Shared, start: Spot | None) -> _NextCalls:
    by_object: dict[str, list[GeneratorCall]] = defaultdict(list)
    functions = [function for function in generator.having("seed", "draw") if function.hook in common.fields]
    calls = list(islice(read_calls(log, functions, start.seq), WINDOW)) if start else []
    if start and calls:
        names = ObjectNames(log, generator, calls[-1].seq)
        for call, number in zip(calls, names.of(calls), strict=True):
            if call.thread == start.thread and number != names.unreadable:
                by_object[names.listed[number]].append(call)
    return _NextCalls(by_object, goes_on=len(calls) == WINDOW)


def _difference(logs: Logs, common: Shared, a: GeneratorCall | None, b: GeneratorCall | None) -> str | None:
    """Return in words how an object's call in a differs from its counterpart in b, or None if it does not."""
    ours, theirs = _described(logs[0], a), _described(logs[1], b)
    if not a or not b or a.function.hook != b.function.hook or _caller(logs[0], a) != _caller(logs[1], b):
        return f"a calls {ours} where b calls {theirs}"
    fields = fields_of(logs[0].hooks[a.function.hook])
    unequal = [name for name in common.fields[a.function.hook] if a.values.get(name) != b.values.get(name)]
    numbers = [name for name in unequal if fields[name]["kind"] == "value" and fields[name]["type"] != "ptr"]
    if "seed" in numbers:
        return f"its seed differs, in {ours}"
    if "counter" in numbers:
        return f"its position already differs at {ours}"
    if "mark" in numbers or "far" in numbers:
        return f"its state already differs at {ours}"
    if numbers:
        return f"{', '.join(numbers)} differs in {ours}"
    return None


def _described(log: EventLog, call: GeneratorCall | None) -> str:
    if call is None:
        return "nothing"
    caller = log.notes.disassembled_in(call.thread, call.caller)
    return f"{call.function.name} from {in_function(caller, log.notes.caller_function(caller))}"


def _caller(log: EventLog, call: GeneratorCall) -> str | None:
    """Return the caller in a form that can be compared across runs, or None if it lies in no module."""
    space = log.notes.space_of(call.thread)
    return space.name(call.caller) if space.module_at(call.caller) else None
