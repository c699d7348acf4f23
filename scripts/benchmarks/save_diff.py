"""`twinrun diff` on two saves of 500,000 leaves, start-up included, against gunzip on both."""

import json
import subprocess
import tempfile
from pathlib import Path

from figures import Figure
from timing import TWINRUN, command_seconds

SYSTEMS, LEAVES, ROUNDS = 20_000, 25, 7


def write_saves(folder: Path) -> None:
    """Write a large save and two changed copies. Then write it and one changed copy with all leaves in one frame."""
    from support import saves  # type: ignore[import-not-found]

    systems = saves.systems(SYSTEMS, LEAVES)

    def write(name: str, **changes: object) -> None:
        (folder / name).write_bytes(saves.pack(saves.game(extra=systems, **changes)))

    write("base.sav")
    for number in (SYSTEMS // 2, SYSTEMS - 1):
        fields = systems[2 * number + 1][1]
        fields[0] = (fields[0][0], -1)
    write("changed.sav", mod_count=25, pick="XNC_TrnsMorr2")
    systems[SYSTEMS // 2 : SYSTEMS // 2] = [("SysID", 7), ("Sys", systems[1][1])]
    write("inserted.sav", mod_count=25, pick="XNC_TrnsMorr2")
    flattened = []
    for name, content in systems:
        if name == "Sys":
            flattened += content
        else:
            flattened.append((name, content))
    systems[:] = flattened
    write("flat.sav")
    for number in range(1, 5):
        systems[number * 100_000] = (systems[number * 100_000][0], -2)
    write("flat-changed.sav")


def figure(name: str, a: Path, b: Path, differences: int) -> Figure:
    """Time `twinrun diff` on two saves, after checking that it finds that many differences."""
    found = json.loads(subprocess.run([TWINRUN, "diff", a, b, "--json"], stdout=subprocess.PIPE).stdout)
    if len(found["differences"]) != differences:
        raise RuntimeError(f"expected {differences} differences, found {found['differences']}")
    rounds = [
        (command_seconds(TWINRUN, "diff", a, b, status=1), command_seconds("gzip", "-dc", a, b))
        for _ in range(ROUNDS)
    ]
    ours, reference = map(min, zip(*rounds, strict=True))
    return Figure(name, ours, reference, "gunzip both", "s", budget=10)


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_saves(folder)
        return [
            figure("Save diff, four leaves differ", folder / "base.sav", folder / "changed.sav", 4),
            figure("Save diff, also an item inserted", folder / "base.sav", folder / "inserted.sav", 6),
            figure(
                "Save diff, four leaves differ in one flat frame",
                folder / "flat.sav",
                folder / "flat-changed.sav",
                4,
            ),
        ]
