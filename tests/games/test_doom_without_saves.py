"""Doom writes no save, and its only output has the frame rate in it."""

import twinrun
from support.doom import doom_probe
from twinrun.diffing.results import NOT_CLEARED


def test_the_timedemo_is_reproducible_on_its_draws_which_come_by_tic(lab):
    doom_probe(lab)
    found = twinrun.check(lab.folder / "timedemo.yaml")
    assert found.verdict == "reproducible"
    assert NOT_CLEARED in found.reason
    assert found.confidence.runs >= 6
    assert found.confidence.output_events > 1000
    draws = list(twinrun.events(found.reference, ["play.P_Random"]))
    ticks = [draw.tick for draw in draws]
    assert ticks == sorted(ticks)
    assert 100 < ticks[-1] < found.reference.calls["tic"]
    # Only a few of the stripped program's functions have names, and none of those lends it to its neighbours.
    assert {draw.caller_function for draw in draws} <= {None, "G_Ticker"}
