"""Makes a capture's ledger: keeps the books of each generator, and draws the conclusions from them."""

from dataclasses import replace
from itertools import islice

import numpy as np

from twinrun.captures.log import EventLog
from twinrun.captures.nearby import events_from
from twinrun.generators.bookkeeper import Bookkeeper
from twinrun.generators.calls import Generator, read_calls
from twinrun.generators.counters import suggest_counters
from twinrun.generators.names import MAX_OBJECTS
from twinrun.generators.position import UNKNOWN_POSITION
from twinrun.generators.result import Account, DrawSite, Ledger, Region, RegionCall, Unexplained
from twinrun.generators.tallies import UNSEEN_SEEDING, Checkpoint, SiteTally, Visit
from twinrun.wording import count, in_function

_LISTED_EVENTS = 20
_SEARCHED_WORDS = 1 << 20
"""How many of an object's words are compared with the seeds of the others."""
_WORDS_OF_SLACK = 64
"""How many more words are compared where no counter says how many were drawn."""


def make_ledger(log: EventLog, generators: list[Generator]) -> Ledger:
    """Account for every word that these generators gave in one run."""
    seeds = _recorded_seeds(log, generators)
    keepers = {generator.name: Bookkeeper(log, generator, seeds) for generator in generators}
    accounts = []
    for keeper in keepers.values():
        keeper.read_log()
        accounts += [_account(keeper, number) for number in range(len(keeper.accounts))]
    accounts = _with_seed_sources(keepers, accounts)

    own_hooks = {function.hook for generator in generators for function in generator.functions}
    other_hooks = [name for name in log.hooks if name not in own_hooks]
    return Ledger(
        accounts=tuple(accounts),
        regions=tuple(region for keeper in keepers.values() for region in _regions(keeper, other_hooks)),
        findings=tuple(_findings(keepers, accounts)),
        faults=tuple(fault for keeper in keepers.values() for fault in _faults(keeper)),
        notes=tuple(_notes(log, list(keepers.values()))),
    )


def _recorded_seeds(log: EventLog, generators: list[Generator]) -> set[int]:
    functions = [function for generator in generators for function in generator.having("seed")]
    seeds = (call.values.get("seed") for call in islice(read_calls(log, functions), MAX_OBJECTS))
    return {seed for seed in seeds if seed is not None}


def _findings(keepers: dict[str, Bookkeeper], accounts: list[Account]) -> list[str]:
    """Return the reasons why the ledger does not balance."""
    findings = []
    for account in accounts:
        # A remainder that comes from a doubtful counter shows nothing.
        if not account.remainder or keepers[account.generator].doubts:
            continue
        if account.remainder_exact:
            findings.append(f"{account.name} has a remainder of {account.remainder:,}.")
        else:
            findings.append(f"{account.name} has a remainder of at least {account.remainder:,}.")
    for account in accounts:
        if account.state_check == "differs":
            findings.append(
                f"The state of {account.name} after seeding is not {account.algorithm}'s for the seed {account.seed:#010x}."
            )
    return findings


def _faults(keeper: Bookkeeper) -> list[str]:
    """Return the reasons why one generator's accounts cannot be said to balance."""
    name, accounts = keeper.generator.name, keeper.accounts
    faults = [f"In {name}, {doubt} ({count(times, 'time')})." for doubt, times in keeper.doubts.items()]
    if not keeper.generator.is_counted:
        faults.append(
            f"{name} has no `index` or `left`, so draws that no hook saw cannot be counted. "
            "If its state holds a counter of words, name it. If not, give its `algorithm`, `lcg` or `step`."
        )
    if not any(account.leaks for account in accounts):
        sites = [site for account in accounts for site in account.sites.values()]
        if not sites:
            faults.append(f"No draw on {name} was recorded.")
        elif not any(site.words for site in sites):
            counts_by = keeper.generator.algorithm.counts_by
            faults.append(f"The {counts_by} of {name} never moved, so its offset is probably wrong.")
    for account in accounts:
        if account.replaced_after_a_draw:
            faults.append(
                f"The words of {account.name} cannot be counted across the replacement of its state. "
                "Name the function that replaces it under `resets`."
            )
    return faults


def _notes(log: EventLog, keepers: list[Bookkeeper]) -> list[str]:
    """Return what is worth knowing but does not decide whether the ledger balances."""
    notes = [note for keeper in keepers for note in suggest_counters(log, keeper.generator)]
    for keeper in keepers:
        notes += [f"In {keeper.generator.name}, {note}." for note in keeper.positions.remarks().notes]
    for keeper in keepers:
        for account in keeper.accounts:
            if account.first_replaced_between:
                after, before = (_in_words(keeper, each) for each in account.first_replaced_between)
                notes.append(
                    f"The state of {account.name} was replaced where no hook saw, as by a load: "
                    f"{count(account.replaced, 'time')}, first between {after} and {before}."
                )
    accounts = [account for keeper in keepers for account in keeper.accounts]
    for account in accounts:
        if account.seeding and account.unreadable_at_seeding:
            seq = account.seeding.seq
            notes.append(f"The state of {account.name} could not be read at its seeding, in call {seq}.")
    if any(account.state_check == "differs" for account in accounts):
        notes.append(
            "A state that is not its algorithm's means that `state` or `algorithm` is wrong, or that the program seeds "
            "in a way of its own. For that, give `lcg` or `step` in place of `algorithm`, or leave out the seed's `value`."
        )
    return notes


def _in_words(keeper: Bookkeeper, checkpoint: Checkpoint) -> str:
    """Describe a checkpoint. Only for a region does it matter whether it is the entry or the exit."""
    if checkpoint == UNSEEN_SEEDING:
        return "its seeding"
    site, is_exit = divmod(checkpoint, 2)
    function, caller = keeper.timeline.sites[site]
    call = f"{function.name} from {in_function(caller, keeper.log.notes.caller_function(caller))}"
    if function.role != "region":
        return call
    return f"the exit of {call}" if is_exit else f"the entry of {call}"


def _sites(keeper: Bookkeeper, tallies: dict[int, SiteTally]) -> tuple[DrawSite, ...]:
    sites = []
    for number, tally in tallies.items():
        function, caller = keeper.timeline.sites[number]
        bounds = dict(tally.bounds)
        if bounds and keeper.log.hook(function.hook).fields["bound"]["type"].startswith("i"):
            bounds = {_signed(bits): calls for bits, calls in bounds.items()}
        site = DrawSite(
            function=function.name,
            caller=caller,
            caller_function=keeper.log.notes.caller_function(caller),
            calls=tally.calls,
            words=tally.words,
            exact=tally.exact,
            redraws=tally.redraws if tally.exact else None,
            bounds=bounds,
        )
        sites.append(site)
    return tuple(sites)


def _signed(bits: int) -> int:
    """Read 64 bits as a signed number."""
    return bits - (1 << 64) if bits >> 63 else bits


def _account(keeper: Bookkeeper, number: int) -> Account:
    """Return the finished account of one generator object, from the bookkeeper's tally of it."""
    tally = keeper.accounts[number]
    position = int(keeper.positions.latest[number])
    is_counted = keeper.generator.is_counted and tally.was_read
    sites = _sites(keeper, tally.sites)
    leaks = tuple(
        Unexplained(
            words=leak.words,
            exact=leak.exact,
            after=_in_words(keeper, after),
            before=_in_words(keeper, before),
            seq=leak.seq,
            times=leak.times,
        )
        for (after, before), leak in tally.leaks.items()
    )
    notes, seeding = keeper.log.notes, tally.seeding
    seeded_by = notes.disassembled_in(seeding.thread, seeding.caller) if seeding else None
    is_whole = is_counted and not tally.replaced_after_a_draw and not keeper.doubts
    return Account(
        name=tally.name,
        generator=keeper.generator.name,
        algorithm=keeper.generator.algorithm.name,
        seed=tally.seed,
        seeded_by=seeded_by,
        seeded_by_function=notes.caller_function(seeded_by) if seeded_by else None,
        seed_pinned=tally.seeding is not None and tally.seeding.pinned,
        state_check=tally.state_check,
        seed_source=None,
        words=sum(site.words for site in sites),
        exact=all(site.exact for site in sites),
        remainder=sum(leak.words for leak in leaks) if is_counted or leaks else None,
        remainder_exact=is_whole and all(leak.exact for leak in leaks),
        position=position if is_counted and position != UNKNOWN_POSITION else None,
        replaced=tally.replaced,
        sites=sites,
        unexplained=leaks,
    )


def _with_seed_sources(keepers: dict[str, Bookkeeper], accounts: list[Account]) -> list[Account]:
    """Point out each seed that is another object's output, as a recorded result or the algorithm's words show."""
    # For each such seed, this has the name of the object that gave it, and the words that say how.
    sources: dict[int | None, tuple[str, str]] = {}
    for keeper in keepers.values():
        for seed, (name, checkpoint) in keeper.seed_sources.items():
            sources[seed] = name, f"{name}, returned by {_in_words(keeper, checkpoint)}"

    known_seeds = [account.seed & 0xFFFFFFFF for account in accounts if account.seed is not None]
    seeds = np.array(sorted(known_seeds), np.uint64)
    for account in accounts:
        drawn = min(_most_words_drawn(account), _SEARCHED_WORDS)
        if account.seed is None or account.state_check == "differs" or not drawn:
            continue
        words = keepers[account.generator].generator.algorithm.outputs(account.seed, drawn)
        if words is not None:
            is_a_seed = seeds.take(np.searchsorted(seeds, words), mode="clip") == words
            for position in np.flatnonzero(is_a_seed).tolist():
                sources[int(words[position])] = account.name, f"word {position} of {account.name}"

    sourced = []
    for account in accounts:
        giver, how = sources.get(account.seed, (None, None))
        sourced.append(account if giver == account.name else replace(account, seed_source=how))
    return sourced


def _most_words_drawn(account: Account) -> int:
    """Return how many words an object has given. Without a counter that is a guess, on the high side."""
    if account.remainder is not None:
        return account.words + account.remainder
    return account.words + _WORDS_OF_SLACK if account.words else 0


def _regions(keeper: Bookkeeper, other_hooks: list[str]) -> list[Region]:
    return [
        Region(
            name=name,
            generator=keeper.generator.name,
            calls=tally.costs.total(),
            words=sum(words * calls for words, calls in tally.costs.items()),
            exact=tally.exact,
            costs=dict(sorted(tally.costs.items())),
            first_calls=tuple(_region_call(keeper, visit, other_hooks) for visit in tally.first_visits),
        )
        for name, tally in keeper.regions.tallies.items()
    ]


def _region_call(keeper: Bookkeeper, visit: Visit, other_hooks: list[str]) -> RegionCall:
    call = visit.call
    events = events_from(keeper.log, other_hooks, call.seq, call.end, call.thread)
    objects = dict(visit.objects)
    if visit.measured_object:
        # The region's own object comes first, and is listed even if it gave no word.
        objects = {visit.measured_object: 0} | objects
    return RegionCall(
        region=call.function.name,
        seq=call.seq,
        id=call.values.get("id"),
        words=visit.objects.total(),
        exact=visit.exact,
        unexplained=visit.unexplained,
        measured=visit.measured_object is not None and keeper.generator.is_counted,
        objects=objects,
        sites=_sites(keeper, visit.sites),
        events=tuple(event.as_json() for event in islice(events, _LISTED_EVENTS)),
    )
