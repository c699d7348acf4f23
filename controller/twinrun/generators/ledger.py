"""Closes the books of a capture's generators."""

from dataclasses import replace
from itertools import islice

import numpy as np

from twinrun.captures.log import EventLog
from twinrun.captures.nearby import events_from
from twinrun.captures.notes import Notes
from twinrun.generators import mt19937
from twinrun.generators.bookkeeper import Bookkeeper
from twinrun.generators.calls import Generator, read_calls
from twinrun.generators.counters import suggest_counters
from twinrun.generators.names import MAX_OBJECTS
from twinrun.generators.result import Account, Ledger, Region, RegionCall, Unexplained
from twinrun.generators.tallies import Book, Moment, Visit

_LISTED_EVENTS = 20
_SEARCHED_WORDS = 1 << 20


def make_ledger(log: EventLog, generators: list[Generator]) -> Ledger:
    seedings = read_calls(log, [function for each in generators for function in each.having("seed")])
    seeds = {seed for call in islice(seedings, MAX_OBJECTS) if (seed := call.values["seed"]) is not None}
    keepers = [Bookkeeper(log, generator, seeds) for generator in generators]
    own = {function.hook for generator in generators for function in generator.functions}
    others = [name for name in log.hooks if name not in own]
    accounts = [_account(keeper, name, book) for keeper in keepers for name, book in keeper.books.items()]
    sources = _seed_sources(keepers, accounts, log.notes)
    accounts = [replace(each, seed_source=sources.get((each.generator, each.name))) for each in accounts]
    regions = [region for keeper in keepers for region in _regions(keeper, others)]
    faults = [fault for keeper in keepers for fault in _faults(keeper)]
    notes = [note for generator in generators for note in suggest_counters(log, generator)]
    notes += [
        f"The state of {each.name} was replaced where no hook saw, as by a load."
        for each in accounts
        if each.replaced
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
    found = [f"In {generator.name}, {doubt} ({times:,} times)." for doubt, times in keeper.doubts.items()]
    if not generator.direction:
        found.append(
            f"{generator.name} has no `index` or `left`, so draws that no hook saw cannot be counted."
        )
    if not any(book.drawn or book.leaks for book in books.values()):
        found.append(f"No draw on {generator.name} was recorded.")
    elif not any(
        book.leaks or any(site.words for site in book.sites.listed(keeper.log.notes))
        for book in books.values()
    ):
        found.append(f"The counter of {generator.name} never moved, so its offset is probably wrong.")
    return found + [
        f"The words of {name} cannot be counted across the replacement of its state."
        for name, book in books.items()
        if book.broken
    ]


def _moment(moment: Moment | None, notes: Notes) -> str:
    if moment is None:
        return "its seeding"
    call, returns = moment
    side = f"the {'exit' if returns else 'entry'} of " * (call.function.role == "region")
    return f"{side}{call.function.name} from {notes.disassembled(call.caller)}"


def _account(keeper: Bookkeeper, name: str, book: Book) -> Account:
    notes, counted = keeper.log.notes, bool(keeper.generator.direction)
    counted &= book.last is not None and book.last[0] is not book.seeding
    sites = book.sites.listed(notes)
    leaks = tuple(
        Unexplained(
            leak.words,
            leak.exact,
            _moment(leak.after, notes),
            _moment(leak.before, notes),
            leak.before[0].seq,
            leak.times,
        )
        for leak in book.leaks.values()
    )
    return Account(
        name=name,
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
        position=book.position if counted else None,
        replaced=book.replaced,
        sites=sites,
        unexplained=leaks,
    )


def _seed_sources(
    keepers: list[Bookkeeper], accounts: list[Account], notes: Notes
) -> dict[tuple[str, str], str]:
    """For each account whose seed is another's output: by the reference's words, or by a recorded result."""
    by_seed: dict[int, tuple[str, str]] = {
        seed: (name, f"{name}, returned by {_moment((call, True), notes)}")
        for keeper in keepers
        for seed, (name, call) in keeper.sources.items()
    }
    seeds = np.array([each.seed & 0xFFFFFFFF for each in accounts if each.seed is not None], np.uint64)
    standard = {keeper.generator.name for keeper in keepers if keeper.generator.is_mt19937}
    for each in accounts:
        if each.generator in standard and each.seed is not None and each.state_check != "differs":
            # Without a counter the position is only known to be at least this.
            drawn = each.words + (each.remainder or 0) + 64 * (each.remainder is None and each.words > 0)
            if drawn:
                words = mt19937.outputs(each.seed, min(drawn, _SEARCHED_WORDS))
                for at in np.flatnonzero(np.isin(words, seeds)).tolist():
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
            first_calls=tuple(
                _region_call(keeper, visit, others)
                for visit in sorted(tally.first, key=lambda each: each.call.seq)
            ),
        )
        for name, tally in keeper.regions.items()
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
        sites=visit.sites.listed(keeper.log.notes),
        events=tuple(event.as_json() for event in islice(inside, _LISTED_EVENTS)),
    )
