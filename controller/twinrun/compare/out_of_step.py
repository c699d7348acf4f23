"""Which generator objects go out of step at a divergence, or soon after it."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import islice, zip_longest

from twinrun.captures.log import EventLog
from twinrun.compare.events import Divergence
from twinrun.compare.fields import Spot
from twinrun.compare.sides import Shared, fields_of
from twinrun.generators.calls import Generator, GeneratorCall, declared, read_calls
from twinrun.generators.names import ObjectNames

WINDOW = 5000
"""How many of each generator's calls are looked at."""


@dataclass(frozen=True)
class OutOfStep:
    name: str
    """As the ledger has it."""
    reason: str


def out_of_step(logs: tuple[EventLog, EventLog], common: Shared, first: Divergence) -> list[OutOfStep]:
    """The earliest first."""
    found: list[tuple[int, OutOfStep]] = []
    others = {each.name: each for each in declared(logs[1].capture)}
    for generator in (each for each in declared(logs[0].capture) if each.name in others):
        ours, a_goes_on = _window(logs[0], generator, common, first.a)
        theirs, b_goes_on = _window(logs[1], others[generator.name], common, first.b)
        for name in ours | theirs:
            for a, b in zip_longest(ours[name], theirs[name]):
                if (a is None and a_goes_on) or (b is None and b_goes_on):
                    break
                if reason := _difference(logs, common, a, b):
                    since = min(
                        call.seq - spot.seq for call, spot in ((a, first.a), (b, first.b)) if call and spot
                    )
                    found.append((since, OutOfStep(name, reason)))
                    break
    return [each for _, each in sorted(found, key=lambda pair: pair[0])]


def _window(
    log: EventLog, generator: Generator, common: Shared, start: Spot | None
) -> tuple[dict[str, list[GeneratorCall]], bool]:
    """Each object's calls in the divergence's thread, and whether there are more."""
    by_name: dict[str, list[GeneratorCall]] = defaultdict(list)
    functions = [each for each in generator.having("seed", "draw") if each.hook in common.fields]
    calls = list(islice(read_calls(log, functions, start.seq), WINDOW)) if start else []
    if start and calls:
        names = ObjectNames(log, generator, calls[-1].seq)
        for call, number in zip(calls, names.of(calls), strict=True):
            if call.thread == start.thread and number != names.unreadable:
                by_name[names.listed[number]].append(call)
    return by_name, len(calls) == WINDOW


def _difference(
    logs: tuple[EventLog, EventLog], common: Shared, a: GeneratorCall | None, b: GeneratorCall | None
) -> str | None:
    ours, theirs = (
        f"{call.function.name} from {log.notes.disassembled_in(call.thread, call.caller)}"
        if call
        else "nothing"
        for log, call in zip(logs, (a, b), strict=True)
    )
    if not a or not b or a.function.hook != b.function.hook or _caller(logs[0], a) != _caller(logs[1], b):
        return f"a calls {ours} where b calls {theirs}"
    fields = fields_of(logs[0].hooks[a.function.hook])
    odd = [
        name
        for name in common.fields[a.function.hook]
        if a.values.get(name) != b.values.get(name)
        and fields[name]["kind"] == "value"
        and fields[name]["type"] != "ptr"
    ]
    if "seed" in odd:
        return f"its seed differs, in {ours}"
    if {"mark", "far", "counter"}.intersection(odd):
        return f"its {'position' if 'counter' in odd else 'state'} already differs at {ours}"
    return f"{', '.join(odd)} differs in {ours}" if odd else None


def _caller(log: EventLog, call: GeneratorCall) -> str | None:
    space = log.notes.space_of(call.thread)
    return space.name(call.caller) if space.module_at(call.caller) else None
