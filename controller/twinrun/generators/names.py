"""Names for generator objects that are the same in every process: by owner, or by order of creation."""

from bisect import bisect_right
from collections import Counter, defaultdict

import numpy as np

from twinrun.captures.log import FIELDS, SEQ, EventLog, status
from twinrun.errors import UsageError
from twinrun.generators.calls import Call, Generator, Role, read_calls
from twinrun.probe.generator_fields import address_field

MAX_OBJECTS = 20_000


class Names:
    """Seeding an address again makes a new object, since the memory may have been freed in between."""

    def __init__(self, log: EventLog, generator: Generator, until: int | None = None) -> None:
        """Only the objects that appear before the call `until` are sure to be named."""
        fixed = _fixed(log, generator)
        born: list[tuple[int, int, str | None]] = []
        seeds = _bounded(log, generator, "seed")
        owners = _owners(seeds, _bounded(log, generator, "owner"))
        first_seed: dict[int, int] = {}
        for call in seeds:
            if call.address is not None:
                first_seed.setdefault(call.address, call.seq)
                born.append((call.seq, call.address, fixed.get(call.address) or owners.get(call.seq)))
        for address, seq in _first_uses(log, generator, until).items():
            if seq < first_seed.get(address, seq + 1):
                born.append((seq, address, fixed.get(address)))
        self._lives: dict[int, list[tuple[int, str]]] = defaultdict(list)
        taken: Counter[str] = Counter()
        for number, (seq, address, name) in enumerate(sorted(born, key=lambda each: each[0]), 1):
            if name:
                taken[name] += 1
                name += f"#{taken[name]}" * (taken[name] > 1)
            self._lives[address].append((seq, name or f"{generator.name}#{number}"))

    def of(self, call: Call, *, returns: bool = False) -> str | None:
        """The name of the call's object, if it has one that could be read. A region may seed it anew."""
        if call.address is None or not (lives := self._lives.get(call.address)):
            return None
        seq = call.end - 1 if returns and call.end and call.function.role == "region" else call.seq
        return lives[bisect_right(lives, seq, key=lambda life: life[0]) - 1][1]


def _too_many(generator: Generator) -> UsageError:
    return UsageError(
        f"The generator {generator.name} has over {MAX_OBJECTS:,} objects, seedings or calls of owners.",
        "Check that its `object` is the generator's address, or limit its hooks with `within` or `only`.",
    )


def _bounded(log: EventLog, generator: Generator, role: Role) -> list[Call]:
    functions = generator.having(role)
    if sum(log.hook(each.hook).entries.count for each in functions) > MAX_OBJECTS:
        raise _too_many(generator)
    return list(read_calls(log, functions))


def _fixed(log: EventLog, generator: Generator) -> dict[int, str]:
    fields = {field["name"]: field for field in log.hook(generator.functions[0].hook).entries.fields}
    places = {name: fields[address_field(name)]["expr"]["index"] for name in generator.objects}
    return {log.notes.places[place]: name for name, place in places.items() if place in log.notes.places}


def _owners(seeds: list[Call], owners: list[Call]) -> dict[int, str]:
    """The name that each seeding, by its `seq`, has from an owner: the innermost, or else the nearest."""
    by_seed: dict[int | None, list[Call]] = defaultdict(list)
    for owner in owners:
        if "seed" in owner.values:
            by_seed[owner.values["seed"]].append(owner)
    waiting = [owner for owner in reversed(owners) if "seed" not in owner.values]
    around: list[Call] = []
    names = {}
    for seed in seeds:
        while waiting and waiting[-1].seq < seed.seq:
            around.append(waiting.pop())
        around = [owner for owner in around if owner.end is None or seed.seq < owner.end]
        alike = by_seed.get(seed.values["seed"], []) if seed.values["seed"] is not None else []
        at = bisect_right(alike, seed.seq, key=lambda owner: owner.seq)
        candidates = [owner for owner in around if owner.contains(seed)] + alike[max(at - 1, 0) : at + 1]
        if candidates:
            owner = min(candidates, key=lambda each: (not each.contains(seed), abs(each.seq - seed.seq)))
            label = f"[{owner.values['id']}]" if "id" in owner.values else ""
            names[seed.seq] = owner.function.name + label
    return names


def _first_uses(log: EventLog, generator: Generator, until: int | None) -> dict[int, int]:
    """The `seq` at which each address is first drawn on or read."""
    first: dict[int, int] = {}
    for function in generator.having("draw", "region"):
        table = log.hook(function.hook).entries
        column = table.column("object")
        if column is None:
            for seq in table.read(0, 1)[:, SEQ].tolist() if function.role == "draw" else ():
                first[0] = min(seq, first.get(0, seq))
            continue
        for _, rows in table.chunks():
            addresses = rows[:, FIELDS + column]
            changes = np.flatnonzero(np.concatenate([[True], addresses[1:] != addresses[:-1]]))
            changes = changes[status(rows[changes], column) == 0]
            found, at = np.unique(addresses[changes], return_index=True)
            for address, seq in zip(found.tolist(), rows[changes[at], SEQ].tolist(), strict=True):
                first[address] = min(seq, first.get(address, seq))
            if len(first) > MAX_OBJECTS:
                raise _too_many(generator)
            if until is not None and rows[-1, SEQ] >= until:
                break
    return first
