"""An engine's turn commands against those that the stand-in applied."""

import copy
import json

import twinrun
from support.turns import CONTROL, SEEDS, Turns

HOOK = "ApplyTurnCommandBatch"


def test_turn_commands_are_compared_element_by_element(lab):
    capture = Turns(lab).run(CONTROL, SEEDS)

    def compared(lines):
        lab.write("trace.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
        return twinrun.diff(capture.folder, "trace.jsonl")

    assert compared(event.as_json() for event in twinrun.events(capture)).equal

    tasks = [{"word0": 700, "word1": 2}, {"word0": 701, "word1": 5}]
    blocks = [
        {"player": 16},
        {"player": 32, "list14": tasks, "list8": [{"route": [3, 7, 12]}]},
        {"player": 496},
        {"player": 512},
    ]

    def turn(given):
        return compared([{"hook": HOOK, "batch": [{"player": 16}]}, {"hook": HOOK, "batch": given}])

    right = turn(blocks)
    assert right.equal
    assert f"{HOOK}.batch[*]/list3" in right.trace.not_compared

    def first_after(**lists):
        changed = copy.deepcopy(blocks)
        changed[1] |= lists
        found = turn(changed).differences[0]
        return found.path.removeprefix(f"events/{HOOK}[1]/batch[player=32]/"), found.a, found.b

    assert first_after(list14=tasks[::-1]) == ("list14[0]/word0", "700", "701")
    assert first_after(list8=[{"route": [3, 7]}]) == ("list8[0]/route[2]", "12", None)
    assert first_after(list14=[*tasks, {"word0": 1}]) == ("list14[2]", None, '{"word0": 1}')
    assert first_after(lsit14=[]) == ("lsit14", None, "[]")
    assert turn([*blocks, {"player": 600}]).differences[0].path == f"events/{HOOK}[1]/batch[4]"
    assert turn(blocks[:3]).differences[0].path == f"events/{HOOK}[1]/batch[player=512]"
