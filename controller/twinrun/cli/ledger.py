from typing import TYPE_CHECKING, Annotated

import typer

from twinrun.cli import common
from twinrun.cli.common import print_table, say
from twinrun.wording import count, short

if TYPE_CHECKING:
    from twinrun.generators.result import Account, DrawSite, Region

_STATES = {
    "twisted": "the state is MT19937's, twisted once",
    "untwisted": "the state is MT19937's, not yet twisted",
    "differs": "the state is NOT MT19937's",
}


def ledger(
    capture: common.SomeCapture = None,
    limit: Annotated[int, typer.Option(min=0, metavar="N", help="The most rows in each list.")] = 20,
    captures: common.Captures = common.STORE,
    json: common.Json = False,
) -> None:
    """Say what each generator was seeded with, and where its words went."""
    from twinrun.generators.ledger import ledger as read_ledger
    from twinrun.views.ledger import CONCLUSIONS

    result = read_ledger(common.chosen(capture, captures))
    if json:
        common.print_json(result.as_json())
        raise typer.Exit(result.exit_status)
    accounts = sorted(result.accounts, key=_is_idle)
    for account in accounts[:limit]:
        _print_account(account, limit)
    idle = accounts[limit:] and _is_idle(accounts[limit])
    _print_rest(len(accounts), limit, "", ", seeded and never drawn on" * bool(idle))
    for region in result.regions:
        _print_region(region, limit)
    for sentences, style in ((result.notes, None), (result.faults, "yellow"), (result.findings, "red")):
        for sentence in sentences[:limit]:
            say(sentence, style)
        _print_rest(len(sentences), limit, "")
    say(CONCLUSIONS[result.exit_status], "bold")
    raise typer.Exit(result.exit_status)


def _is_idle(account: "Account") -> bool:
    return bool(account.seeded_by) and not (account.sites or account.unexplained)


def _words(number: int, *, exact: bool) -> str:
    return "at least " * (not exact) + count(number, "word")


def _print_rest(total: int, limit: int, indent: str, which: str = "") -> None:
    if total > limit:
        say(f"{indent}... and {total - limit:,} more{which}: use --limit or --json.")


def _print_account(account: "Account", limit: int) -> None:
    parts = ["seed unknown" if account.seed is None else f"seed {account.seed:#010x}"]
    if account.seed is not None:
        parts[0] += " (pinned)" * account.seed_pinned
        parts[0] += f" from {account.seeded_by}" if account.seeded_by else ", recovered from its state"
    parts += [f"it is {account.seed_source}"] if account.seed_source else []
    parts += [_STATES[account.state_check]] if account.state_check else []
    say(f"{account.name}: {'; '.join(parts)}", "bold")
    _print_sites(account.sites, limit, "  ")
    for leak in account.unexplained[:limit]:
        times = f" in {leak.times:,} gaps" * (leak.times > 1)
        words = _words(leak.words, exact=leak.exact)
        say(f"  unexplained: {words}{times} between {leak.after} and {leak.before}", "red")
    _print_rest(len(account.unexplained), limit, "  ")
    remainder = "unknown" if account.remainder is None else f"{account.remainder:,}"
    least = "at least " * (account.remainder is not None and not account.remainder_exact)
    position = "" if account.position is None else f", position {account.position:,}"
    say(f"  {_words(account.words, exact=account.exact)} drawn, remainder {least}{remainder}{position}\n")


def _print_sites(sites: "tuple[DrawSite, ...]", limit: int, indent: str) -> None:
    rows: list[list[object]] = [
        [
            indent + site.function,
            site.caller,
            f"{site.calls:,}",
            f"{site.words:,}" + "+" * (not site.exact),
            "" if site.redraws is None else f"{site.redraws:,}",
            short(", ".join(f"{bound}" + f" x{calls}" * (calls > 1) for bound, calls in site.bounds.items())),
        ]
        for site in sites[:limit]
    ]
    if rows:
        print_table([f"{indent}function", "caller", "calls", "words", "redraws", "bounds"], rows)
    _print_rest(len(sites), limit, indent)


def _print_region(region: "Region", limit: int) -> None:
    say(f"{region.name}: {count(region.calls, 'call')}, {_words(region.words, exact=region.exact)}", "bold")
    for number, call in enumerate(region.first_calls[:limit], 1):
        label = f"call {number}" + (f", id {call.id}" if call.id is not None else "")
        objects = ", ".join(f"{name} {words:,}" for name, words in call.objects.items())
        say(
            f"  {label}: {_words(call.words, exact=call.exact)}"
            + f" ({objects})" * bool(objects)
            + f", {call.unexplained:,} unexplained" * bool(call.unexplained)
        )
        _print_sites(call.sites, limit, "    ")
        for event in call.events:
            own = ("seq", "hook", "thread", "caller")
            fields = "  ".join(f"{name}={short(value)}" for name, value in event.items() if name not in own)
            say(f"    {event['hook']}  {fields}")
    _print_rest(region.calls, min(limit, len(region.first_calls)), "  ")
    say()
