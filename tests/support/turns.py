"""The real game's command probes on the stand-in. Only site.yaml differs."""

import twinrun
from support.sots import lay_sots

FIRST_TURN, CONTROL = "commands.yaml", "commands-control.yaml"
SEEDS = ["32=0xe70a4703,496=0x0c63ca36,512=0x372be4df"]
HOP = {"path": "events/ApplyTurnCommandBatch[1]/batch[player=32]/list8[0]/route[1]", "a": "7", "b": "9"}


def listing(batch):
    return {(each.player, each.step): each.fields for each in batch.commands}


class Turns:
    """With `installation`, the program is the 32-bit Windows one, installed there on `guest`."""

    def __init__(self, lab, installation=None, guest="local"):
        self.lab, self.guest = lab, guest
        self.installed = {"installation": installation, "extra_inputs": []} if installation else {}
        self.site()

    def site(self, compiler="2010", hop=7, **more):
        program, pointer = ("./stand-in.exe", 4) if self.installed else ("./stand-in", 8)
        string = 16 + pointer * (2 if compiler == "2012" else 3)
        variables = {
            "compiler": compiler,
            "lists": {"list1": {"size": 0x38 + 2 * string}},
            # Lines are quicker than the window under emulation.
            "game": [program, "--layout", compiler, "--hop", hop, "--stdin"],
            "load_varying": [{"send": "load turn1-state.sav"}],
            "load_control": [{"send": "load ref-turn2.sav"}],
            "end_turn": [{"send": "end"}, {"wait_output": "turn ended"}],
        }
        for name, value in more.items():  # By way of text, since a mapping would merge with the site's.
            variables |= {name: f"${{given_{name}}}", f"given_{name}": value}
        lay_sots(self.lab, variables | self.installed, guest=self.guest)

    def run(self, probe, seeds=(), **variables):
        result = twinrun.run(probe, seeds=seeds, variables=variables, guest=self.guest)
        assert result.faults == []
        return result.capture
