"""The real game's probes, pointed at the stand-in by a site.yaml and nothing else."""

import hashlib
import json
import shutil

from support.programs import CONFIGS
from twinrun.operations.demo import SCREENS, lay_screens
from twinrun.standin.build import build

KNOWN = ("StrategyClient_SeedCall", "StrategyClient_SeedReturn", "g_GlobalRNG", "TryResearchCandidate")
"""The addresses that target.yaml has, which are the real game's."""


def _typed(save):
    return [{"send": f"load {save}"}, {"wait_output": "loaded"}]


def _clicked():
    """The installation has no other save, so the one that a run lays is in the first row."""
    menu, saves, game = ({"wait_picture": f"{name}.png", "at": [10, 10]} for name in SCREENS)
    load = [{"click": [320, 200]}, saves, {"click": [320, 118]}, {"click": [320, 420]}]
    return [{"wait_window": "Stand-in"}, menu, *load, game]


def lay_sots(lab, variables=None, *, installation=None):
    """Copies configs/sots into the lab, with its site.yaml, and gives the stand-in's build.

    Natively the stand-in is installed in `game`, and driven by lines. With `installation`, a folder on the
    rig such as the fixture `rig_installation` gives, it is driven through its window.
    """
    shutil.copytree(
        CONFIGS / "sots", lab.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("site.yaml")
    )
    game = build("windows-x86" if installation else "native")
    if installation:
        lay_screens(lab.folder)
        driving = {"load_varying": _clicked(), "load_control": _clicked(), "end_turn": [{"press": "e"}]}
    else:
        installation = lab.folder / "game"
        (installation / "SavedGames").mkdir(parents=True, exist_ok=True)
        shutil.copy(game.executable, installation)
        driving = {
            "load_varying": _typed("turn1-state.sav"),
            "load_control": _typed("ref-turn2.sav"),
            "end_turn": [{"send": "end"}, {"wait_output": "turn ended"}],
            "quiet": 0,
        }
    known = {
        "sha256": hashlib.sha256(game.executable.read_bytes()).hexdigest(),
        "address_files": [str(game.addresses_file)],
        "installation": str(installation),
        "game": [f"./{game.executable.name}"],
        "varying_save": str(game.saves / "turn1-state.sav"),
        "control_save": str(game.saves / "ref-turn2.sav"),
        "runai_net_id": "arg0",
        "initialize": "Application_Initialize",
        "snm_run_ai": "StrategyApp_RunAI",
        "quiet": 0.5,
    }
    addresses = {name: f"{game.addresses[name]:#010x}" for name in KNOWN}
    site = {"vars": known | driving | (variables or {}), "target": {"addresses": addresses}}
    lab.write("site.yaml", json.dumps(site, indent=1, ensure_ascii=False))
    return game
