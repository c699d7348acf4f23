"""The real game's command probes on the stand-in. Only site.yaml differs."""

import twinrun
from support.sots import lay_sots

FIRST_TURN, CONTROL = "commands.yaml", "commands-control.yaml"
SEEDS = ["32=0xe70a4703,496=0x0c63ca36,512=0x372be4df"]
HOP = {"path": "events/ApplyTurnCommandBatch[1]/batch[player=32]/list8[0]/route[1]", "a": "7", "b": "9"}


def command_variables(pointer=8, compiler="2010"):
    """What docs/stand-in.md says of its blocks."""
    string = 16 + pointer * (2 if compiler == "2012" else 3)
    return {
        "compiler": compiler,
        "batch": "arg0",
        "batch_container": "vector",
        "block_size": 0x40 + 27 * 8 * pointer,
        "player_at": 0,
        "lists": {
            "list": {"repeat": 27, "at": 0x40, "step": 8 * pointer, "container": "vector"},
            "list1": {"size": 0x38 + 2 * string},
            "list14": {"container": "list"},
        },
        "research_fields": {"name": {"string": "arg0", "type": "cp1252"}, "tech": "ret"},
    }


def listing(batch):
    return {(each.player, each.step): each.fields for each in batch.commands}


class Turns:
    """With `installation`, the program is the 32-bit Windows one, on `guest`."""

    def __init__(self, lab, installation=None, guest="local"):
        self.lab, self.installation, self.guest = lab, installation, guest
        self.site()

    def site(self, compiler="2010", hop=7, **more):
        program, pointer = ("./stand-in.exe", 4) if self.installation else ("./stand-in", 8)
        # Lines are quicker than the window under emulation.
        game = {
            "game": [program, "--layout", compiler, "--hop", hop, "--stdin"],
            "load_varying": {"send": "load turn1-state.sav"},
            "load_control": {"send": "load ref-turn2.sav"},
            "end_turn": [{"send": "end"}, {"wait_output": "turn ended"}],
        }
        lay_sots(self.lab, command_variables(pointer, compiler) | game | more, installation=self.installation)

    def run(self, probe, seeds=(), **variables):
        result = twinrun.run(probe, seeds=seeds, variables=variables, guest=self.guest)
        assert result.faults == []
        return result.capture
