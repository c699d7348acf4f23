"""Closes the books of a capture's generators."""

from dataclasses import replace
from itertools import islice

import numpy as np

from twinrun.captures.log import EventLog
from twinrun.captures.nearby import events_from
from twinrun.generators import mt19937
from twinrun.generators.bookkeeper import Bookkeeper
from twinrun.generators.calls import Generator, read_calls
from twinrun.generators.counters import suggest_counters
from twinrun.generators.names import MAX_OBJECTS
from twinrun.generators.position import UNKNOWN
from twinrun.generators.result import Account, Ledger, Region, RegionCall, Site, Unexplained
from twinrun.generators.tallies import SEEDING, SiteTally, Spot, Visit
from twinrun.wording import count

_LISTED_EVENTS = 20
_SEARCHED_WORDS = 1 << 20


def make_ledger(log: EventLog, generators: list[Generator]) -> Ledger:
    seedings = read_calls(log, [function for each in generators for function in each.having("seed")])
    seeds = {seed for call in islice(seedings, MAX_OBJECTS) if (seed := call.values["seed"]) is not None}
    keepers = [Bookkeeper(log, generator, seeds) for generator in generators]
    own = {function.hook for generator in generators for function in generator.functions}
    others = [name for name in log.hooks if name not in own]
    accounts = [_account(keeper, number) for keeper in keepers for number in range(len(keeper.books))]
    sources = _seed_sources(keepers, accounts)
    accounts = [replace(each, seed_source=sources.get((each.generator, each.name))) for each in accounts]
    regions = [region for keeper in keepers for region in _regions(keeper, others)]
    faults = [fault for keeper in keepers for fault in _faults(keeper)]
    notes = [note for generator in generators for note in suggest_counters(log, generator)]
    notes += [
        f"The state of {each.name} was replaced where no hook saw, as by a load."
        for each in accounts
        if each.replaced
    ]
    notes += [
        f"The state of {book.name} could not be read at its seeding, in call {book.seeding.seq}."
        for keeper in keepers
        for book in keeper.books
        if book.seeding and book.unreadable
    ]
    # A remainder by a counter that misbehaves is no finding.
    trusted = {keeper.generator.name for keeper in keepers if not keeper.doubts}
    findings = [
        f"{each.name} has a remainder of {'at least ' * (not each.remainder_exact)}{each.remainder:,}."
        for each in accounts
        if each.remainder and each.generator in trusted
    ]
    findings += [
        f"The state of {each.name} after seeding is not MT19937's for the seed {each.seed:#010x}."
        for each in accounts
        if each.state_check == "differs"
    ]
    return Ledger(tuple(accounts), tuple(regions), tuple(findings), tuple(faults), tuple(notes))


def _faults(keeper: Bookkeeper) -> list[str]:
    generator, books = keeper.generator, keeper.books
    found = [
        f"In {generator.name}, {doubt} ({count(times, 'time')})." for doubt, times in keeper.doubts.items()
    ]
    if not generator.direction:
        found.append(
            f"{generator.name} has no `index` or `left`, so draws that no hook saw cannot be counted. "
            "If its state holds a counter of words, name it. If not, the hooked calls are all that can be known."
        )
    if not any(book.sites or book.leaks for book in books):
        found.append(f"No draw on {generator.name} was recorded.")
    elif not any(book.leaks or any(site.words for site in book.sites.values()) for book in books):
        found.append(f"The counter of {generator.name} never moved, so its offset is probably wrong.")
    return found + [
        f"The words of {book.name} cannot be counted across the replacement of its state."
        for book in books
        if book.broken
    ]


def _spot(keeper: Bookkeeper, spot: Spot) -> str:
    if spot == SEEDING:
        return "its seeding"
    function, caller = keeper.timeline.sites[spot // 2]
    side = f"the {'exit' if spot % 2 else 'entry'} of " * (function.role == "region")
    return f"{side}{function.name} from {keeper.log.notes.disassembled(caller)}"


def _sites(keeper: Bookkeeper, tallies: dict[int, SiteTally]) -> tuple[Site, ...]:
    found = []
    for number, each in tallies.items():
        function, caller = keeper.timeline.sites[number]
        signed = each.bounds and keeper.log.hook(function.hook).fields["bound"]["type"][0] == "i"
        found.append(
            Site(
                function.name,
                keeper.log.notes.disassembled(caller),
                each.calls,
                each.words,
                each.exact,
                each.redraws if each.exact else None,
                {bits - (bits >> 63 << 64 if signed else 0): calls for bits, calls in each.bounds.items()},
            )
        )
    return tuple(found)


def _account(keeper: Bookkeeper, number: int) -> Account:
    book, notes, position = keeper.books[number], keeper.log.notes, int(keeper.follower.positions[number])
    counted, sites = bool(keeper.generator.direction) and book.was_read, _sites(keeper, book.sites)
    leaks = tuple(
        Unexplained(leak.words, leak.exact, _spot(keeper, after), _spot(keeper, before), leak.seq, leak.times)
        for (after, before), leak in book.leaks.items()
    )
    return Account(
        name=book.name,
        generator=keeper.generator.name,
        seed=book.seed,
        seeded_by=book.seeding and notes.disassembled(book.seeding.caller),
        seed_pinned=bool(book.seeding and book.seeding.pinned),
        state_check=book.state_check,
        seed_source=None,
        words=sum(site.words for site in sites),
        exact=all(site.exact for site in sites),
        remainder=sum(leak.words for leak in leaks) if counted or leaks else None,
        remainder_exact=counted and not book.broken and all(leak.exact for leak in leaks),
        position=position if counted and position != UNKNOWN else None,
        replaced=book.replaced,
        sites=sites,
        unexplained=leaks,
    )


def _seed_sources(keepers: list[Bookkeeper], accounts: list[Account]) -> dict[tuple[str, str], str]:
    """For each account whose seed is another's output: by the reference's words, or by a recorded result."""
    by_seed: dict[int, tuple[str, str]] = {
        seed: (name, f"{name}, returned by {_spot(keeper, spot)}")
        for keeper in keepers
        for seed, (name, spot) in keeper.sources.items()
    }
    seeds = np.array(sorted(each.seed & 0xFFFFFFFF for each in accounts if each.seed is not None), np.uint64)
    standard = {keeper.generator.name for keeper in keepers if keeper.generator.is_mt19937}
    for each in accounts:
        if each.generator in standard and each.seed is not None and each.state_check != "differs":
            # Without a counter the position is only known to be at least this.
            drawn = each.words + (each.remainder or 0) + 64 * (each.remainder is None and each.words > 0)
            if drawn:
                words = mt19937.outputs(each.seed, min(drawn, _SEARCHED_WORDS))
                for at in np.flatnonzero(
                    seeds.take(np.searchsorted(seeds, words), mode="clip") == words
                ).tolist():
                    by_seed[int(words[at])] = each.name, f"word {at} of {each.name}"
    return {
        (each.generator, each.name): by_seed[each.seed][1]
        for each in accounts
        if each.seed in by_seed and by_seed[each.seed][0] != each.name
    }


def _regions(keeper: Bookkeeper, others: list[str]) -> list[Region]:
    return [
        Region(
            name=name,
            generator=keeper.generator.name,
            calls=tally.costs.total(),
            words=sum(words * calls for words, calls in tally.costs.items()),
            exact=tally.exact,
            costs=dict(sorted(tally.costs.items())),
            first_calls=tuple(_region_call(keeper, visit, others) for visit in tally.first),
        )
        for name, tally in keeper.regions.tallies.items()
    ]


def _region_call(keeper: Bookkeeper, visit: Visit, others: list[str]) -> RegionCall:
    call = visit.call
    inside = events_from(keeper.log, others, call.seq, call.end, call.thread)
    return RegionCall(
        region=call.function.name,
        seq=call.seq,
        id=call.values.get("id"),
        words=visit.objects.total(),
        exact=visit.exact,
        unexplained=visit.unexplained,
        measured=visit.owner is not None and bool(keeper.generator.direction),
        objects=({visit.owner: 0} if visit.owner else {}) | visit.objects,
        sites=_sites(keeper, visit.sites),
        events=tuple(event.as_json() for event in islice(inside, _LISTED_EVENTS)),
    )
