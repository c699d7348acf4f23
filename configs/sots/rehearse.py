"""Copies the game's probes to a new folder, with the stand-in and a site.yaml that points them at it."""

import argparse
import hashlib
import shutil
from pathlib import Path

import yaml

from twinrun.captures.capture import refuse_inside_capture
from twinrun.errors import TwinrunError, UsageError
from twinrun.standin.build import Build, build
from twinrun.standin.demo import lay_screens, lay_stand_in, target_for

PROBES = Path(__file__).parent
SITE = """\
# Written by rehearse.py for one build of the stand-in. Its addresses replace the game's, which target.yaml has.
include: stand-in/{system}.yaml
vars:
  sha256: {sha256}
target:
  addresses:
"""


def rehearse(folder: Path, guest: str) -> None:
    """Make `folder` a copy of the game's probes that runs against the stand-in's build for this guest."""
    if folder.exists():
        raise UsageError(f"{folder} already exists.", "Name a new folder, or delete that one.")
    refuse_inside_capture(folder)
    target = target_for(guest)
    game = build(target)
    (folder / "stand-in").mkdir(parents=True)
    for path in [PROBES / "README.md", *PROBES.glob("*.yaml"), *PROBES.glob("stand-in/*.*")]:
        shutil.copyfile(path, folder / path.relative_to(PROBES))
    (folder / ".gitignore").write_text("*\n")
    lay_stand_in(folder / "stand-in", target)
    lay_screens(folder / "stand-in")
    (folder / "site.yaml").write_text(_site_file(game), "utf-8")


def _site_file(game: Build) -> str:
    """Return a site.yaml that replaces the game's hash and each of its fixed addresses with the stand-in's."""
    site = SITE.format(
        system="windows" if game.executable.suffix == ".exe" else "linux",
        sha256=hashlib.sha256(game.executable.read_bytes()).hexdigest(),
    )
    on_record = yaml.safe_load((PROBES / "target.yaml").read_bytes())["target"]["addresses"]
    fixed = [name for name, place in on_record.items() if not isinstance(place, dict)]
    return site + "".join(f"    {name}: {game.addresses[name]:#010x}\n" for name in fixed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="It must not exist yet.")
    parser.add_argument(
        "--guest", default="local", metavar="NAME", help="The guest to build the stand-in for."
    )
    given = parser.parse_args()
    try:
        rehearse(given.folder, given.guest)
    except TwinrunError as error:
        parser.exit(error.exit_status, f"error: {error}\n")
    except OSError as error:
        parser.exit(2, f"error: {error}\nName a folder that you may create.\n")
    print(
        f"{given.folder} has the game's probes, pointed at the stand-in. Its README.md lists the experiments."
    )
    print(f"Next: in that folder, twinrun check pin-runai.yaml --guest {given.guest}")


if __name__ == "__main__":
    main()
