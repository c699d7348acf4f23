"""How a ledger is shown."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from twinrun.generators.result import Account, DrawSite, Ledger, Region, RegionCall, Unexplained
from twinrun.views.section import PAGE_ROWS, Block, Section, TableColumn, Text, TextTable, Tone
from twinrun.wording import FieldSpeller, count, in_function, short

_CONCLUSIONS = {
    True: "Balanced: hooked calls took every word, up to each object's last reading.",
    False: "Not balanced.",
    None: "Inconclusive.",
}
_STATES = {
    "seeded": "the state is {algorithm}'s",
    "twisted": "the state is {algorithm}'s, twisted once",
    "untwisted": "the state is {algorithm}'s, not yet twisted",
    "differs": "the state is NOT {algorithm}'s",
}
_SITE_COLUMNS = (
    TableColumn("function", "code"),
    TableColumn("caller", "code"),
    TableColumn("calls", "number"),
    TableColumn("words", "number"),
    TableColumn("redraws", "number"),
    TableColumn("bounds", "code"),
)
_REST = ": use `ledger --limit` or --json"
_NOT_FIELDS = ("seq", "hook", "thread", "caller")


def for_terminal(ledger: Ledger, limit: int) -> list[Section]:
    """Return each object and each region, and then the conclusion. No list has more than `limit` rows."""
    return [
        *map(Section, _accounts(ledger, limit)),
        *(Section(_region(region, limit)) for region in ledger.regions),
        Section([*_remarks(ledger, limit), Text(_CONCLUSIONS[ledger.balanced], strong=True)]),
    ]


def for_page(ledger: Ledger, capture: str) -> list[Section]:
    """Return the same under titles, with the conclusion first."""
    conclusion = Text(f"{_CONCLUSIONS[ledger.balanced]} From {capture}.")
    accounts = [block for blocks in _accounts(ledger, PAGE_ROWS) for block in blocks]
    regions = [block for region in ledger.regions for block in _region(region, PAGE_ROWS)]
    return [
        Section([conclusion, *_remarks(ledger, PAGE_ROWS), *accounts], title="The ledger"),
        Section(regions, title="Word costs"),
    ]


def _remarks(ledger: Ledger, limit: int) -> list[Text]:
    def listed(sentences: Sequence[str], tone: Tone) -> list[Text]:
        return [*(Text(sentence, tone) for sentence in sentences[:limit]), *_rest(len(sentences) - limit)]

    return [*listed(ledger.notes, "plain"), *listed(ledger.faults, "unsure"), *listed(ledger.findings, "bad")]


def _accounts(ledger: Ledger, limit: int) -> list[list[Block]]:
    """Return the blocks of each object. Objects that were never drawn on come last."""
    accounts = sorted(ledger.accounts, key=_is_idle)
    groups = [_account(account, limit) for account in accounts[:limit]]
    if rest := accounts[limit:]:
        which = ", seeded and never drawn on" if _is_idle(rest[0]) else ""
        groups.append([Text(f"... and {len(rest):,} more{which}{_REST}.")])
    return groups


def _is_idle(account: Account) -> bool:
    return bool(account.seeded_by) and not (account.sites or account.unexplained)


def _account(account: Account, limit: int) -> list[Block]:
    facts = [_seed(account)]
    if account.seed_source:
        facts.append(f"it is {account.seed_source}")
    if account.state_check:
        facts.append(_STATES[account.state_check].format(algorithm=account.algorithm))
    return [
        Text(f"{account.name}: {'; '.join(facts)}", strong=True),
        _sites(account.sites, limit, indent="  "),
        *map(_unexplained, account.unexplained[:limit]),
        *_rest(len(account.unexplained) - limit, indent="  "),
        Text(_balance(account), lead="  "),
    ]


def _seed(account: Account) -> str:
    seeded_by = account.seeded_by and in_function(account.seeded_by, account.seeded_by_function)
    if account.seed is None:
        return f"reset from {seeded_by}" if seeded_by else "seed unknown"
    seed = f"seed {account.seed:#010x}"
    if account.seed_pinned:
        seed += " (pinned)"
    if seeded_by:
        return f"{seed} from {seeded_by}"
    return f"{seed}, recovered from its state"


def _unexplained(leak: Unexplained) -> Text:
    amount = _words(leak.words, exact=leak.exact)
    if leak.times > 1:
        amount += f" in {leak.times:,} gaps"
    return Text(f"unexplained: {amount} between {leak.after} and {leak.before}", "bad", lead="  ")


def _balance(account: Account) -> str:
    parts = [f"{_words(account.words, exact=account.exact)} drawn"]
    if account.remainder is None:
        parts.append("remainder unknown")
    elif account.remainder_exact:
        parts.append(f"remainder {account.remainder:,}")
    else:
        parts.append(f"remainder at least {account.remainder:,}")
    if account.position is not None:
        parts.append(f"position {account.position:,}")
    return ", ".join(parts)


def _sites(sites: Sequence[DrawSite], limit: int, *, indent: str) -> TextTable:
    rows = []
    for site in sites:
        words = f"{site.words:,}" if site.exact else f"{site.words:,}+"
        bounds = [f"{bound} x{calls}" if calls > 1 else str(bound) for bound, calls in site.bounds.items()]
        caller = in_function(site.caller, site.caller_function)
        rows.append([site.function, caller, site.calls, words, site.redraws, short(", ".join(bounds))])
    return TextTable(_SITE_COLUMNS, rows, terminal_rows=limit, rest=_REST, indent=indent)


def _region(region: Region, limit: int) -> list[Block]:
    """Return a region's total and the cost of its first calls. Only the terminal shows what happened in each."""
    total = f"{region.name}: {count(region.calls, 'call')}, {_words(region.words, exact=region.exact)}"
    blocks: list[Block] = [Text(total, strong=True)]
    calls = region.first_calls[:limit]
    speller = FieldSpeller((event["hook"], event) for call in calls for event in call.events)
    for number, call in enumerate(calls, 1):
        blocks.append(Text(_cost(number, call), lead="  "))
        blocks.append(replace(_sites(call.sites, limit, indent="    "), only="terminal"))
        blocks += [_event(event, speller) for event in call.events]
    return [*blocks, *_rest(region.calls - len(calls), indent="  ")]


def _cost(number: int, call: RegionCall) -> str:
    text = f"call {number}" if call.id is None else f"call {number}, id {call.id}"
    text += f": {_words(call.words, exact=call.exact)}"
    if call.objects:
        shares = ", ".join(f"{name} {words:,}" for name, words in call.objects.items())
        text += f" ({shares})"
    if call.unexplained:
        text += f", {call.unexplained:,} unexplained"
    return text


def _event(event: Mapping[str, Any], speller: FieldSpeller) -> Text:
    hook = event["hook"]
    fields = "  ".join(
        f"{name}={speller.spell(hook, name, value)}"
        for name, value in event.items()
        if name not in _NOT_FIELDS
    )
    return Text(f"{hook}  {fields}", lead="    ", only="terminal")


def _words(number: int, *, exact: bool) -> str:
    return count(number, "word") if exact else f"at least {count(number, 'word')}"


def _rest(left_out: int, *, indent: str = "") -> list[Text]:
    """Return the line that ends a list which was cut short, or nothing if none of it was left out."""
    return [Text(f"... and {left_out:,} more{_REST}.", lead=indent)] if left_out > 0 else []
