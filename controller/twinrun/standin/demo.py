"""Chooses the build of the stand-in for a guest, and lays it in a folder with its probe, for `demo` and `doctor`."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from twinrun.captures.output_file import write_output
from twinrun.errors import UsageError
from twinrun.guests import registry
from twinrun.guests.session import Session
from twinrun.standin.build import Target, build

if TYPE_CHECKING:
    from twinrun.runner.inspect_guest import Facts

SCREENS = {"menu": "#000080", "saves": "#008080", "game": "#008000"}
"""The background of each screen of the stand-in's window."""
_PROBES = Path(__file__).parent
_LINUX: dict[str, Target] = {"x86_64": "linux-x86_64", "aarch64": "linux-aarch64"}


def guest_facts(session: Session) -> "Facts":
    """Ask a guest's runner about its machine."""
    facts: Facts = session.ask({"op": "inspect", "what": "facts"})
    return facts


def target_of(facts: "Facts") -> Target:
    """Return the build of the stand-in that runs on a guest with these facts."""
    if facts["system"] == "win32":
        return "windows-x86"
    if facts["machine"] not in _LINUX:
        raise UsageError(
            f"The stand-in has no build for {facts['machine']}.", "Try the guest with your own probe."
        )
    return _LINUX[facts["machine"]]


def target_for(guest: str) -> Target:
    """Return the build of the stand-in that runs on the guest of this name."""
    machine = registry.find(guest)
    if machine.ssh is None:
        return "native"
    with Session(machine) as session:
        return target_of(guest_facts(session))


def lay_screens(folder: Path) -> None:
    """Write a picture of a corner of each screen, for the steps that wait for one."""
    from PIL import Image

    for name, colour in SCREENS.items():
        Image.new("RGB", (40, 30), colour).save(folder / f"{name}.png")


def lay_window_probe(folder: Path) -> Path:
    """Add the probe that plays the Windows stand-in by clicks and keys to its folder, and return that probe."""
    lay_screens(folder)
    return Path(shutil.copy(_PROBES / "stand-in-window.yaml", folder))


def lay_direct3d_stand_in(folder: Path) -> Path:
    """Put the Direct3D build in `folder`, and return the probe that plays it by clicks and keys."""
    lay_stand_in(folder, "windows-x86", direct3d=True)
    lay_screens(folder)
    return Path(shutil.copy(_PROBES / "stand-in-direct3d.yaml", folder))


def lay_stand_in(
    folder: Path, target: Target = "native", *, direct3d: bool = False, force: bool = False
) -> Path:
    """Put the stand-in, its saves, its addresses and its probe in `folder`, and return the probe.

    Only with `force` is a file replaced that the user has put there or changed.
    """
    game = build(target, direct3d=direct3d)
    probe = (_PROBES / "stand-in.yaml").read_text("utf-8")
    contents = {
        "stand-in.yaml": probe.replace("game: stand-in", f"game: {game.executable.name}").encode(),
        game.executable.name: game.executable.read_bytes(),
        game.addresses_file.name: game.addresses_file.read_bytes(),
        **{f"SavedGames/{save.name}": save.read_bytes() for save in sorted(game.saves.iterdir())},
    }
    for name, content in contents.items():
        write_output(folder / name, content, "demo", force=force, make_folders=True)
    shutil.copymode(game.executable, folder / game.executable.name)
    return folder / "stand-in.yaml"
