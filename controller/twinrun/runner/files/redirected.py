"""Refuses a game folder in which Windows would not let the program use the files that the probe names.

A 32-bit program with no manifest may not write under Program Files. Windows sends its writes to a copy of the folder
in the user's VirtualStore, and from then on lets it read that copy first. The runner is never redirected, so it would
lay an input that the program does not read, or look for an output where there is none.
"""

import os
import secrets
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from twinrun.runner import disk
from twinrun.runner.files import patterns
from twinrun.runner.files.aside import Named
from twinrun.runner.files.patterns import Pattern
from twinrun.runner.job import RefusedError

_MOVE_THE_GAME = "Copy the game to a folder of your own, such as C:\\Games, and name that in the probe."


def require_writable(written: Iterable[Pattern]) -> None:
    """Raise RefusedError if this user may not create files where an input is to be laid or an output is to appear."""
    for base in {pattern.base for pattern in written}:
        folder = next(filter(Path.is_dir, (base, *base.parents)), base)
        trial = disk.draft_of(folder / secrets.token_hex(8))
        try:
            trial.touch(exist_ok=False)
        except PermissionError:
            raise RefusedError(
                f"The guest's user may not write in {folder}, where the probe has an input or an output.",
                _MOVE_THE_GAME,
            ) from None
        disk.unlink(trial)


def require_not_redirected(named: Named, watched: Iterable[Pattern]) -> None:
    """Raise RefusedError if the VirtualStore has a copy of a file that the probe names, or of one in its directory.

    The program also reads files that no probe names, and a copy of one would pass from each run to the next.
    """
    places = [*named.patterns, *watched]
    # The copy of a whole drive is the whole VirtualStore, with the files of all other programs.
    if named.directory and named.directory != named.directory.parent:
        places.append(patterns.resolve(".", named.directory))
    require_no_redirected_copy(places)


def require_no_redirected_copy(named: Iterable[Pattern]) -> None:
    """Raise RefusedError if the VirtualStore has a file that the program would take for one of these."""
    if "LOCALAPPDATA" not in os.environ:
        return
    store = Path(os.path.realpath(os.environ["LOCALAPPDATA"]), "VirtualStore")
    for pattern in named:
        # The copy's path is the original's without its drive. The program may have reached the folder by either name.
        for folder in {pattern.base, pattern.spelled}:
            in_store = replace(pattern, base=store.joinpath(*folder.parts[1:]))
            for copy, kind in patterns.matches(in_store, skipped=()).items():
                if kind != "folder":
                    raise RefusedError(
                        f"Windows redirects the program from {folder / copy.relative_to(in_store.base)} to {copy}, "
                        "so it would not use the file that is in the game's folder.",
                        f"{_MOVE_THE_GAME} Your saves may be in {in_store.base}, so take them along.",
                    )
