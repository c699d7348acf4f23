"""Names for generator objects that are the same in every process: by owner, or by order of creation."""

from bisect import bisect_right
from collections import Counter, defaultdict

import numpy as np
from numpy.typing import NDArray

from twinrun.captures.log import FIELDS, SEQ, EventLog, Indices, Rows, status
from twinrun.errors import UsageError
from twinrun.generators.calls import LAST_SEQ, Call, Generator, Role, read_calls
from twinrun.generators.grouping import Groups
from twinrun.probe.generator_fields import address_field

MAX_OBJECTS = 20_000
_LIFE = 2 * LAST_SEQ


class Names:
    """Seeding an address again makes a new object, since the memory may have been freed in between."""

    def __init__(self, log: EventLog, generator: Generator, until: int | None = None) -> None:
        """Only the objects that appear before the call `until` are sure to be named."""
        fixed = _fixed(log, generator)
        born: list[tuple[int, int, str | None]] = []
        self.seedings = seeds = _bounded(log, generator, "seed")
        owners = _owners(seeds, _bounded(log, generator, "owner"))
        first_seed: dict[int, int] = {}
        for call in seeds:
            if call.address is not None:
                first_seed.setdefault(call.address, call.seq)
                born.append((call.seq, call.address, fixed.get(call.address) or owners.get(call.seq)))
        for address, seq in _first_uses(log, generator, until).items():
            if seq < first_seed.get(address, seq + 1):
                born.append((seq, address, fixed.get(address)))
        born.sort(key=lambda each: each[0])
        self.listed: list[str] = []
        """An object's number is its place here."""
        taken: Counter[str] = Counter()
        for number, (_, _, name) in enumerate(born, 1):
            if name:
                taken[name] += 1
                name += f"#{taken[name]}" * (taken[name] > 1)
            self.listed.append(name or f"{generator.name}#{number}")
        self.nobody = len(born)
        """The number for an object that could not be read."""
        self._addresses, codes = np.unique(
            np.array([each[1] for each in born], np.uint64), return_inverse=True
        )
        births = codes * _LIFE + np.array([min(each[0], LAST_SEQ) for each in born], np.int64)
        self._numbers = np.argsort(births, kind="stable")
        self._births = births[self._numbers]

    def numbers(self, addresses: Rows, readable: NDArray[np.bool], seqs: Indices) -> Indices:
        """Of the objects that were at these addresses at these times."""
        if not self.nobody:
            return np.zeros(len(seqs), np.int64)
        codes = np.searchsorted(self._addresses, addresses).clip(max=len(self._addresses) - 1)
        at = np.searchsorted(self._births, codes * _LIFE + seqs, "right") - 1
        return np.where(readable & (self._addresses[codes] == addresses), self._numbers[at], self.nobody)

    def of(self, calls: list[Call]) -> list[int]:
        """The numbers of these calls' objects."""
        addresses = np.array([call.address or 0 for call in calls], np.uint64)
        readable = np.array([call.address is not None for call in calls], bool)
        seqs = np.array([min(call.seq, LAST_SEQ) for call in calls], np.int64)
        return list(self.numbers(addresses, readable, seqs).tolist())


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
            read = np.flatnonzero(status(rows, column) == 0)
            news = read[Groups(rows[read, FIELDS + column]).first]
            for seq, address in rows[news][:, [SEQ, FIELDS + column]].tolist():
                first[address] = min(seq, first.get(address, seq))
            if len(first) > MAX_OBJECTS:
                raise _too_many(generator)
            if until is not None and rows[-1, SEQ] >= until:
                break
    return first
