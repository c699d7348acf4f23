"""The draw ledger, as sections of a report."""

from twinrun.generators.result import Ledger
from twinrun.views.document import Section, table
from twinrun.wording import count

CONCLUSIONS = {
    0: "Balanced: hooked calls took every word, up to each object's last reading.",
    1: "Not balanced.",
    3: "Inconclusive.",
}


def sections(ledger: Ledger, capture: str) -> list[Section]:
    accounts = [
        (
            each.name,
            "unknown" if each.seed is None else f"{each.seed:#010x}" + " (pinned)" * each.seed_pinned,
            each.seed_source or each.seeded_by,
            _words(each.words, exact=each.exact),
            "unknown" if each.remainder is None else _words(each.remainder, exact=each.remainder_exact),
        )
        for each in ledger.accounts
    ]
    sites = [
        (
            each.name,
            site.function,
            site.caller,
            site.calls,
            _words(site.words, exact=site.exact),
            site.redraws,
        )
        for each in ledger.accounts
        for site in each.sites
    ]
    regions = [
        (region.name, None if call.id is None else str(call.id), _words(call.words, exact=call.exact))
        for region in ledger.regions
        for call in region.first_calls
    ]
    totals = tuple(
        f"{each.name}: {count(each.calls, 'call')}, {_words(each.words, exact=each.exact)} words in all."
        for each in ledger.regions
    )
    objects = {
        "object": "code",
        "seed": "code",
        "seed from": "text",
        "words drawn": "number",
        "remainder": "number",
    }
    draws = {"object": "code", "function": "code", "called from": "code"}
    return [
        Section(
            "The ledger",
            (
                f"{CONCLUSIONS[ledger.exit_status]} From {capture}.",
                *ledger.findings,
                *ledger.faults,
                *ledger.notes,
            ),
            table(objects, accounts),
        ),
        Section(
            "Word costs", totals, table=table({"region": "code", "id": "code", "words": "number"}, regions)
        ),
        Section(
            "Draws by caller",
            table=table(draws | dict.fromkeys(("calls", "words", "redraws"), "number"), sites),
            folded=True,
        ),
    ]


def _words(number: int, *, exact: bool) -> str:
    return "at least " * (not exact) + f"{number:,}"
