"""Traces against an optimised and stripped program, whose generator has many callers."""

import json

import twinrun
from support.doom import doom_probe

HOOKS = "tick: tic\nhooks: {tic: {at: G_Ticker}, draw: {at: P_Random, fields: {value: ret as u8}}}"


def test_a_draw_given_to_another_of_dooms_sites_departs_at_its_tick(lab):
    capture = twinrun.run(doom_probe(lab, HOOKS)).capture
    events = list(twinrun.events(capture))
    names = {caller: f"site {n}" for n, caller in enumerate(dict.fromkeys(each.caller for each in events))}
    lines = [{"hook": each.hook, "site": names[each.caller], **each.fields} for each in events]

    def compared():
        lab.write("trace.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
        return twinrun.diff(capture.folder, "trace.jsonl")

    right = compared()
    assert right.equal
    assert right.trace.sites == {name: [caller] for caller, name in names.items()}
    assert len(names) > 10

    draws = [each for each in events if each.hook == "draw"]
    victim = draws[-100]
    lines[victim.seq]["site"] = next(names[each.caller] for each in draws if each.caller != victim.caller)
    first = compared().trace.first
    assert (first.path, first.tick) == (f"events/draw[{len(draws) - 100}]/site", victim.tick)

    lines[victim.seq]["site"] = names[victim.caller]
    last_of_its_tick = next(each for each in draws if events[each.seq + 1].hook == "tic")
    lines.insert(last_of_its_tick.seq + 1, lines[last_of_its_tick.seq])
    first = compared().trace.first
    assert (first.path, first.tick) == (f"events/order[{last_of_its_tick.seq + 1}]", last_of_its_tick.tick)
