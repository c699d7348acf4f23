"""The one rule by which a run of format 1, which recorded no shapes, is compared with runs that did."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from twinrun.verdicts.evidence import Run


def counterpart(stored: "Run", others: Iterable["Run"]) -> "Run":
    """Return the run whose result stands for that of `stored`.

    If `stored` recorded no shapes, that is the first of the others that did and has the same files.
    """
    if stored.has_shapes:
        return stored
    alike = (run for run in others if (run.role, run.contents) == (stored.role, stored.contents))
    return next((run for run in alike if run.has_shapes), stored)
