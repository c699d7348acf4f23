"""What the demo says around its check."""

from pathlib import Path

from twinrun.checking.result import CheckResult
from twinrun.views.check import VIEW
from twinrun.views.section import Section, Text

STORY = """\
This is a stand-in, not the real game: a small C program that, like it, seeds three AI clients afresh in every process.
Each run loads one save and ends the turn in a fresh process.
  bare: no hooks. The autosaves differ.
  log: a hook on RunAI records the seeds, which differ too.
  pin: the hook replays the first logged seeds, and fresh processes write the same save.
  control: a turn that does not vary shows that the hook and the pin change nothing else.
"""


def for_terminal(result: CheckResult, probe: Path) -> list[Section]:
    closing = Text(f"That was `twinrun check {probe}`. Open that file to see a whole probe.")
    return [*VIEW.for_terminal(result), Section([closing])]
