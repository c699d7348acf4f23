"""The game's word-cost.yaml as it is shipped, on the stand-in."""

import numpy as np

from support.sots import lay_sots

SEED = 0x372BE4DF
PINNED = ("--arm", "pin", "--seeds", f"32=0xe70a4703,496=0x0c63ca36,512={SEED:#x}")


def read(lab, probe, *options, status=0):
    return lab.json("ledger", lab.json("run", probe, *PINNED, *options)["captures"][0], status=status)


def assert_word_cost(found):
    """Player 512 draws a float, a chance and a word, and then tries until three bits are below 7."""
    picks = np.random.RandomState(SEED).randint(0, 2**32, 50, np.uint32)[3:] & 7
    tries = 1 + int(np.flatnonzero(picks < 7)[0])
    calls = found["regions"][0]["first_calls"]
    assert [call["objects"] for call in calls] == [
        {"client[32]": 0},
        {"client[496]": 0},
        {"client[512]": 1 + tries},
    ]
    assert [site["bounds"] for site in calls[2]["sites"]] == [{}, {"7": 1}]
    produced = [event["hook"] for event in calls[2]["events"] if event["result"] != "0x0"]
    assert produced == ["Producer3" if picks[tries - 1] == 6 else "Producer2"]


def test_the_probe_gives_the_cost_the_bounds_and_the_producer(lab):
    lay_sots(lab)
    assert_word_cost(read(lab, "word-cost.yaml"))


def test_the_probe_runs_before_the_counters_are_known(lab):
    lay_sots(lab, {"next_index": "find", "research_generator": "none"})
    found = read(lab, "word-cost.yaml", status=3)
    assert any("`index: 0x9c8`" in note for note in found["notes"])
    last = found["regions"][0]["first_calls"][2]
    assert (last["objects"], last["exact"]) == ({"client[512]": 2}, False)
