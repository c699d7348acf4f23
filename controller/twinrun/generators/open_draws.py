"""Which hooked draws are open on each object at each moment of a stretch."""

import numpy as np

from twinrun.arrays import Flags, Groups, Indices, paired, ranks
from twinrun.generators.intervals import oldest_open
from twinrun.generators.timeline import Stretch


class OpenDraws:
    """Sorts a stretch's moments by object and then by time, and counts the open draws along that order."""

    def __init__(self, stretch: Stretch, is_counted: Flags) -> None:
        """`is_counted` says of each call whether it is a draw that the ledger counts."""
        self._stretch = stretch
        # There are fewer objects than 16 bits hold, and NumPy sorts such keys in linear time.
        objects = stretch.accounts[stretch.order].astype(np.uint16)
        self.order: Indices = stretch.order[np.argsort(objects, kind="stable")]
        """The moments, object after object."""
        self.rank = ranks(self.order)
        """The position of each moment in that order."""
        # An entry opens a draw and an exit closes one. Each object's sum ends at 0, so one running sum serves all.
        opened = is_counted.astype(np.int64)
        change = np.concatenate([opened, -opened])[self.order]
        self._open_after: Indices = np.cumsum(change)
        self._open_before: Indices = self._open_after - change
        self.draws: Indices = self.order[change > 0]
        """The counted draws, by object and then by the time of their entry."""

    def any_before(self, moments: Indices) -> Flags:
        """Return whether a draw was open on each moment's object just before that moment."""
        return self._open_before[self.rank[moments]] > 0

    def any_after(self, moments: Indices) -> Flags:
        """Return whether a draw is still open on each moment's object just after that moment."""
        return self._open_after[self.rank[moments]] > 0

    def oldest(self, moments: Indices) -> Indices:
        """Return the oldest draw that is open on each moment's object. There must be one."""
        entries = self.rank[self.draws]
        exits = self.rank[self._stretch.exits_of(self.draws)]
        return self.draws[oldest_open(entries, exits, self.rank[moments])]

    def outermost(self, draws: Indices) -> Indices:
        """Return, for each of these draws, the outermost draw on its object that its own thread has open as it returns.

        That is the draw itself, unless another hooked draw called it.
        """
        stretch = self._stretch
        lanes = Groups(paired(stretch.accounts[: len(stretch)], stretch.calls.thread)).codes
        entries = stretch.lane_times(lanes[self.draws], self.draws)
        order = np.argsort(entries, kind="stable")
        by_lane = self.draws[order]
        exits = stretch.lane_times(lanes[by_lane], stretch.exits_of(by_lane))
        moments = stretch.lane_times(lanes[draws], stretch.exits_of(draws))
        return by_lane[oldest_open(entries[order], exits, moments)]
