"""The ledger of the 32-bit stand-in, whose generator's methods are thiscall."""

import pytest

import twinrun
from support.generators import declaring
from twinrun.generators.ledger import ledger

pytestmark = [pytest.mark.windows, pytest.mark.timeout(900)]


def test_the_ledger_balances_and_an_unhooked_function_leaves_a_remainder(lab, windows_guest):
    whole, partial = (
        ledger(twinrun.run(declaring(lab, without=name, target="windows-x86"), guest=windows_guest).capture)
        for name in (None, "NextFloat")
    )
    assert whole.balanced
    assert [each.remainder for each in whole.accounts] == [0, None, 0, 0, 0, 0]
    assert [(each.name, each.seed_source, each.state_check) for each in whole.accounts[3:]] == [
        (f"client[{client}]", f"word {word} of global", "twisted")
        for word, client in enumerate((32, 496, 512))
    ]
    assert [(site.words, site.bounds) for site in whole.accounts[0].sites] == [(209, {}), (4, {10: 2})]
    assert [(call.id, call.words > 0) for call in whole.regions[0].first_calls] == [
        (32, 0),
        (496, 0),
        (512, 1),
    ]
    assert partial.balanced is False
    assert [each.remainder for each in partial.accounts] == [209, None, 0, 1, 1, 1]
