"""Gives generator objects names that are the same in every process: by their owner, or by order of creation."""

from bisect import bisect_right
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from twinrun.arrays import Flags, Groups, Indices, Rows
from twinrun.captures.log import FIELDS, SEQ, EventLog, status
from twinrun.errors import UsageError
from twinrun.generators.calls import LAST_SEQ, FunctionRole, Generator, GeneratorCall, read_calls
from twinrun.probe.generator_fields import address_field

MAX_OBJECTS = 20_000


class Birth(NamedTuple):
    """The first that is seen of an object: its seeding, or else its first use."""

    seq: int
    address: int
    name: str | None
    """The name that it has from the probe's `objects` or from an owner."""


class ObjectNames:
    """Numbers and names a generator's objects. The ledger keeps one account for each, under the same number.

    Seeding an address again makes a new object, since the memory may have been freed in between.
    """

    def __init__(self, log: EventLog, generator: Generator, until: int | None = None) -> None:
        """If `until` is given, only the objects that appear before the call with that `seq` are sure to be named."""
        self.seedings = _all_calls(log, generator, "seed")
        births = _births(log, generator, self.seedings, until)
        self.listed = _distinct_names(generator, births)
        """The name of each object, by its number."""
        self.unreadable = len(births)
        """The number that stands for the object of a call whose `object` could not be read."""

        # With the births sorted by address and then by time, one search finds who lived at an address at a time.
        addresses = np.array([birth.address for birth in births], np.uint64)
        self._addresses, address_codes = np.unique(addresses, return_inverse=True)
        seqs = np.array([min(birth.seq, LAST_SEQ) for birth in births], np.int64)
        keys = _by_address_then_time(address_codes, seqs)
        self._numbers = np.argsort(keys, kind="stable")
        self._sorted_births = keys[self._numbers]

    def numbers(self, addresses: Rows, readable: Flags, seqs: Indices) -> Indices:
        """Return the numbers of the objects that were at these addresses at these times."""
        if not self.listed:
            return np.full(len(seqs), self.unreadable)
        codes = np.searchsorted(self._addresses, addresses).clip(max=len(self._addresses) - 1)
        latest_birth = np.searchsorted(self._sorted_births, _by_address_then_time(codes, seqs), "right") - 1
        is_known = readable & (self._addresses[codes] == addresses)
        return np.where(is_known, self._numbers[latest_birth], self.unreadable)

    def of(self, calls: list[GeneratorCall]) -> list[int]:
        """Return the number of each call's object."""
        addresses = np.array([call.address or 0 for call in calls], np.uint64)
        readable = np.array([call.address is not None for call in calls], bool)
        seqs = np.array([min(call.seq, LAST_SEQ) for call in calls], np.int64)
        return list(self.numbers(addresses, readable, seqs).tolist())


def _by_address_then_time(address_codes: Indices, seqs: Indices) -> Indices:
    """Return one sorting key for each pair."""
    return address_codes * (2 * LAST_SEQ) + seqs


def _births(
    log: EventLog, generator: Generator, seedings: list[GeneratorCall], until: int | None
) -> list[Birth]:
    """Return the birth of every object, the earliest first."""
    fixed_names = _names_by_address(log, generator)
    owned_names = _names_from_owners(seedings, _all_calls(log, generator, "owner"))
    births = []
    first_seeding: dict[int, int] = {}
    for call in seedings:
        if call.address is not None:
            first_seeding.setdefault(call.address, call.seq)
            name = fixed_names.get(call.address) or owned_names.get(call.seq)
            births.append(Birth(call.seq, call.address, name))
    for address, seq in _first_uses(log, generator, until).items():
        if address not in first_seeding or seq < first_seeding[address]:
            births.append(Birth(seq, address, fixed_names.get(address)))
    return sorted(births, key=lambda birth: birth.seq)


def _distinct_names(generator: Generator, births: list[Birth]) -> list[str]:
    """Return a name for each object. One with no name of its own, or with a name that is taken, gets a number."""
    names = []
    uses: Counter[str] = Counter()
    for number, birth in enumerate(births, 1):
        if birth.name is None:
            names.append(f"{generator.name}#{number}")
            continue
        uses[birth.name] += 1
        if uses[birth.name] == 1:
            names.append(birth.name)
        else:
            names.append(f"{birth.name}#{uses[birth.name]}")
    return names


def _too_many(generator: Generator) -> UsageError:
    return UsageError(
        f"The generator {generator.name} has over {MAX_OBJECTS:,} objects, seedings or calls of owners.",
        "Check that its `object` is the generator's address, or limit its hooks with `within` or `only`.",
    )


def _all_calls(log: EventLog, generator: Generator, role: FunctionRole) -> list[GeneratorCall]:
    """Return every call of the functions with this role, or refuse if they are too many to hold in memory."""
    functions = generator.having(role)
    if sum(log.hook(function.hook).entries.count for function in functions) > MAX_OBJECTS:
        raise _too_many(generator)
    return list(read_calls(log, functions))


def _names_by_address(log: EventLog, generator: Generator) -> dict[int, str]:
    """Return the names of the probe's `objects`, by the addresses at which this process had them."""
    fields = log.hook(generator.functions[0].hook).fields
    places = {name: fields[address_field(name)]["expr"]["index"] for name in generator.objects}
    return {log.notes.places[place]: name for name, place in places.items() if place in log.notes.places}


def _names_from_owners(seedings: list[GeneratorCall], owners: list[GeneratorCall]) -> dict[int, str]:
    """Return the name that each seeding has from an owner, by the seeding's `seq`.

    An owner with a `seed` claims the seedings with that value. Any other claims those made during its call.
    """
    by_seed: dict[int | None, list[GeneratorCall]] = defaultdict(list)
    for owner in owners:
        if owner.values.get("seed") is not None:
            by_seed[owner.values["seed"]].append(owner)
    not_yet_entered = [owner for owner in reversed(owners) if "seed" not in owner.values]
    still_open: list[GeneratorCall] = []
    names = {}
    for seeding in seedings:
        while not_yet_entered and not_yet_entered[-1].seq < seeding.seq:
            still_open.append(not_yet_entered.pop())
        still_open = [owner for owner in still_open if owner.end is None or seeding.seq < owner.end]
        candidates = [owner for owner in still_open if owner.contains(seeding)]

        # Of the owners with this seed, only the last before the seeding and the first after it can be the nearest.
        same_seed = by_seed[seeding.values["seed"]]
        after = bisect_right(same_seed, seeding.seq, key=lambda owner: owner.seq)
        candidates += same_seed[max(after - 1, 0) : after + 1]
        if candidates:
            names[seeding.seq] = _name_from(_closest_owner(candidates, seeding))
    return names


def _closest_owner(candidates: list[GeneratorCall], seeding: GeneratorCall) -> GeneratorCall:
    """Return the innermost owner that made the seeding, or else the one nearest to it in time."""
    return min(candidates, key=lambda owner: (not owner.contains(seeding), abs(owner.seq - seeding.seq)))


def _name_from(owner: GeneratorCall) -> str:
    if "id" in owner.values:
        return f"{owner.function.name}[{owner.values['id']}]"
    return owner.function.name


def _first_uses(log: EventLog, generator: Generator, until: int | None) -> dict[int, int]:
    """Return the `seq` at which each address is first drawn on, or read by a region."""
    first: dict[int, int] = {}
    for function in generator.having("draw", "region"):
        table = log.hook(function.hook).entries
        column = table.column("object")
        if column is None:
            if function.role == "draw" and table.count:
                seq = int(table.read(0, 1)[0, SEQ])
                first[0] = min(seq, first.get(0, seq))
            continue
        for _, rows in table.chunks():
            readable = np.flatnonzero(status(rows, column) == 0)
            first_rows = readable[Groups(rows[readable, FIELDS + column]).first]
            for seq, address in rows[first_rows][:, [SEQ, FIELDS + column]].tolist():
                first[address] = min(seq, first.get(address, seq))
            if len(first) > MAX_OBJECTS:
                raise _too_many(generator)
            if until is not None and rows[-1, SEQ] >= until:
                break
    return first
