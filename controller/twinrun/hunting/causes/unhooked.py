"""Names the programs of a run that got no hooks, since their inputs can be neither seen nor pinned."""

from collections.abc import Sequence

from twinrun.hunting.causes.activity import Activity
from twinrun.hunting.finding import Cause


def unhooked_programs(runs: Sequence[Activity]) -> list[Cause]:
    remedy = "Use a build of that program which can be hooked, and hunt again."
    sentences = dict.fromkeys(sentence for run in runs for sentence in run.unhooked)
    return [Cause("unhooked", f"{sentence} Its inputs were not pinned.", remedy) for sentence in sentences]
