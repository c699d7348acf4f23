from pathlib import Path
from typing import Annotated

import typer

from twinrun.cli import common
from twinrun.cli.check import print_check
from twinrun.cli.common import say
from twinrun.cli.views import conclude

_STORY = """\
This is a stand-in, not the real game: a small C program that, like it, seeds three AI clients afresh in every process.
Each run loads one save and ends the turn in a fresh process.
  bare: no hooks. The autosaves differ.
  log: a hook on RunAI records the seeds, which differ too.
  pin: the hook replays the first logged seeds, and fresh processes write the same save.
  control: a turn that does not vary shows that the hook and the pin change nothing else.
"""


def demo(
    folder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to put the stand-in and its probe.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace files in DIR, even if they may hold your own work.")
    ] = False,
    guest: common.GuestName = "local",
    captures: common.Captures = common.STORE,
    json: common.Json = False,
) -> None:
    """Tell the whole story on the bundled stand-in game."""
    import twinrun
    from twinrun.standin.demo import lay_stand_in, target_for

    say(_STORY, stderr=json)
    with common.live_progress() as progress:
        progress("building the stand-in (slow only the first time)")
        probe = lay_stand_in(folder or captures / "stand-in", target_for(guest), force=force)
        result = twinrun.check(probe, guest=guest, captures=captures, progress=progress)

    def show(result: twinrun.CheckResult) -> None:
        print_check(result)
        say(f"\nThat was `twinrun check {probe}`. Open that file to see a whole probe.")

    conclude(result, show, json=json)
