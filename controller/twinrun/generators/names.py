"""Gives generator objects names that are the same in every process: by their owner, or by order of creation."""

from bisect import bisect_right
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from twinrun.arrays import Flags, Groups, Indices, Rows
from twinrun.captures.log import FIELDS, SEQ, EventLog, status, threads_of
from twinrun.captures.notes import Notes
from twinrun.errors import UsageError
from twinrun.generators.calls import LAST_SEQ, FunctionRole, Generator, GeneratorCall, read_calls
from twinrun.probe.generators.field_names import address_field

MAX_OBJECTS = 20_000
_ADDRESS_BITS = 48


class NamingCall(NamedTuple):
    """A call that names an object."""

    seq: int
    address: int
    thread: int


class Birth(NamedTuple):
    """The first that is seen of an object: its seeding, or else its first use."""

    seq: int
    key: int
    """Its address and its process, as `ObjectKeys` joins them."""
    process: str
    name: str | None
    """The name that it has from the probe's `objects` or from an owner."""


class ObjectKeys:
    """Makes one number of an address and a process, since each process has its own object at an address.

    Where a library keeps a generator for each thread, the thread takes the place of the process.
    """

    def __init__(self, notes: Notes, *, per_thread: bool) -> None:
        self._notes = notes
        self._per_thread = per_thread
        self._holder_numbers: dict[str | int, int] = {}
        self.are_addresses = not (per_thread or notes.has_later_processes)
        """Whether an address alone tells objects apart."""

    def of(self, address: int, thread: int) -> int:
        holder = thread if self._per_thread else self._notes.process_of(thread)
        number = self._holder_numbers.setdefault(holder, len(self._holder_numbers))
        return (address ^ number << _ADDRESS_BITS) % 2**64

    def of_many(self, addresses: Rows, threads: Rows) -> Rows:
        if self.are_addresses:
            return addresses
        distinct, codes = np.unique(threads, return_inverse=True)
        marks = np.array([self.of(0, thread) for thread in distinct.tolist()], np.uint64)
        return addresses ^ marks[codes]


class ObjectNames:
    """Numbers and names a generator's objects. The ledger keeps one account for each, under the same number.

    Seeding an address again makes a new object, since the memory may have been freed in between.
    """

    def __init__(self, log: EventLog, generator: Generator, until: int | None = None) -> None:
        """If `until` is given, only the objects that appear before the call with that `seq` are sure to be named."""
        self.seedings = _all_calls(log, generator, "seed")
        self._keys = ObjectKeys(log.notes, per_thread=generator.algorithm.per_thread)
        births = _births(log, generator, self._keys, self.seedings, until)
        self.listed = _distinct_names(generator, births, log.notes.main_process)
        """The name of each object, by its number."""
        self.unreadable = len(births)
        """The number that stands for the object of a call whose `object` could not be read."""

        # With the births sorted by address and then by time, one search finds who lived at an address at a time.
        addresses = np.array([birth.key for birth in births], np.uint64)
        self._addresses, address_codes = np.unique(addresses, return_inverse=True)
        seqs = np.array([min(birth.seq, LAST_SEQ) for birth in births], np.int64)
        keys = _by_address_then_time(address_codes, seqs)
        self._numbers = np.argsort(keys, kind="stable")
        self._sorted_births = keys[self._numbers]

    def numbers(self, addresses: Rows, threads: Rows, readable: Flags, seqs: Indices) -> Indices:
        """Return the numbers of the objects that these threads had at these addresses at these times."""
        addresses = self._keys.of_many(addresses, threads)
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
        threads = np.array([call.thread for call in calls], np.uint64)
        return list(self.numbers(addresses, threads, readable, seqs).tolist())


def _by_address_then_time(address_codes: Indices, seqs: Indices) -> Indices:
    """Return one sorting key for each pair."""
    return address_codes * (2 * LAST_SEQ) + seqs


def _births(
    log: EventLog, generator: Generator, keys: ObjectKeys, seedings: list[GeneratorCall], until: int | None
) -> list[Birth]:
    """Return the birth of every object: the main program's first, and in each process the earliest first."""
    notes, places = log.notes, _named_places(log, generator)

    def birth(use: NamingCall, owned_name: str | None = None) -> Birth:
        addresses = notes.space_of(use.thread).places
        fixed_names = {addresses[place]: name for name, place in places.items() if place in addresses}
        name = fixed_names.get(use.address) or owned_name
        return Birth(use.seq, keys.of(use.address, use.thread), notes.process_of(use.thread), name)

    owners = _by_process(notes, _all_calls(log, generator, "owner"))
    births = []
    for process, calls in _by_process(notes, seedings).items():
        owned_names = _names_from_owners(calls, owners[process])
        for call in calls:
            if call.address is not None:
                births.append(
                    birth(NamingCall(call.seq, call.address, call.thread), owned_names.get(call.seq))
                )
    first_seeding = {born.key: born.seq for born in reversed(births)}
    for key, use in _first_uses(log, generator, keys, until).items():
        if key not in first_seeding or use.seq < first_seeding[key]:
            births.append(birth(use))
    return sorted(births, key=lambda born: (born.process != notes.main_process, born.process, born.seq))


def _by_process(notes: Notes, calls: list[GeneratorCall]) -> dict[str, list[GeneratorCall]]:
    found = defaultdict(list)
    for call in calls:
        found[notes.process_of(call.thread)].append(call)
    return found


def _distinct_names(generator: Generator, births: list[Birth], main_process: str) -> list[str]:
    """Return a name for each object. One with no name of its own, or with a name that is taken, gets a number.

    Each process counts for itself, so that the names do not depend on which of them ran first.
    """
    names = []
    objects: Counter[str] = Counter()
    uses: Counter[tuple[str, str | None]] = Counter()
    for birth in births:
        objects[birth.process] += 1
        uses[birth.process, birth.name] += 1
        if birth.name is None:
            name = f"{generator.name}#{objects[birth.process]}"
        elif uses[birth.process, birth.name] == 1:
            name = birth.name
        else:
            name = f"{birth.name}#{uses[birth.process, birth.name]}"
        names.append(name if birth.process == main_process else f"{name} in {birth.process}")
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


def _named_places(log: EventLog, generator: Generator) -> dict[str, int]:
    """Return the number of the place of each of the probe's `objects`."""
    fields = log.hook(generator.functions[0].hook).fields
    return {name: fields[address_field(name)]["expr"]["index"] for name in generator.objects}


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
        same_seed = by_seed[seeding.values.get("seed")]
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


def _first_uses(
    log: EventLog, generator: Generator, keys: ObjectKeys, until: int | None
) -> dict[int, NamingCall]:
    """Return, by their keys, where the objects are first drawn on, or read by a region."""
    first: dict[int, NamingCall] = {}
    for function in generator.having("draw", "region"):
        table = log.hook(function.hook).entries
        column = table.column("object")
        if column is None and function.role != "draw":
            continue
        for _, rows in table.chunks():
            # A draw with no `object` works on the one at address 0.
            if column is None:
                readable, addresses = np.arange(len(rows)), np.zeros(len(rows), np.uint64)
            else:
                readable = np.flatnonzero(status(rows, column) == 0)
                addresses = rows[readable, FIELDS + column]
            threads = threads_of(rows)[readable]
            for at in Groups(keys.of_many(addresses, threads)).first.tolist():
                use = NamingCall(int(rows[readable[at], SEQ]), int(addresses[at]), int(threads[at]))
                key = keys.of(use.address, use.thread)
                first[key] = min(use, first.get(key, use))
            if len(first) > MAX_OBJECTS:
                raise _too_many(generator)
            has_one_object = column is None and keys.are_addresses
            if has_one_object or (until is not None and rows[-1, SEQ] >= until):
                break
    return first
