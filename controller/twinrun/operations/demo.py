"""The stand-in game's story, which `demo` tells."""

import shutil
from pathlib import Path

from twinrun.standin.build import Target, build


def lay_stand_in(folder: Path, target: Target = "native") -> Path:
    """Puts the stand-in, its saves, its addresses and its probe in `folder`, and gives the probe."""
    game = build(target)
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(game.executable, folder)
    shutil.copy(game.addresses_file, folder)
    shutil.copytree(game.saves, folder / "SavedGames", dirs_exist_ok=True)
    probe = (Path(__file__).parents[1] / "standin" / "stand-in.yaml").read_text("utf-8")
    (folder / "stand-in.yaml").write_text(
        probe.replace("game: stand-in", f"game: {game.executable.name}"), "utf-8"
    )
    return folder / "stand-in.yaml"
