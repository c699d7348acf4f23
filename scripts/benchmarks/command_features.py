"""Times `match`, `trace`, scores, wrapped files, address files and the searches of `scan`, each beside a floor."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir

import feature_addresses
import feature_files
import feature_games
import feature_runs
from cells import FeatureRow, call, markdown

Rows = Callable[[int], Iterator[FeatureRow]]
GROUPS: dict[Rows, tuple[int, int]] = {
    feature_runs.matches: (200, 5_000),
    feature_runs.departures: (100, 1_000_000),
    feature_runs.traces: (1_000, 10_000_000),
    feature_runs.decodings: (1_000, 10_000_000),
    feature_files.scores: (1_000, 10_000_000),
    feature_files.wrappings: (1_000, 10_000_000),
    feature_addresses.address_files: (100, 100_000),
    feature_games.scans: (0, 1),
}
"""Each group of rows, with the sizes of its small input and its large one."""


def _in_new_folder(rows: Iterator[FeatureRow]) -> Iterator[FeatureRow]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield from rows


def _floor(row: FeatureRow) -> str:
    return f"{call(row.floor)}, {row.floor_name}"


def table() -> str:
    small: dict[str, str] = {}
    large, floor = {}, {}
    for rows, (small_size, large_size) in GROUPS.items():
        small |= {row.heading: row.cell for row in _in_new_folder(rows(small_size))}
        for row in _in_new_folder(rows(large_size)):
            large[row.heading], floor[row.heading] = row.cell, _floor(row)
    real, real_floor = {}, {}
    for game in feature_games.GAMES:
        for row in _in_new_folder(game()):
            real[row.heading], real_floor[row.heading] = row.cell, _floor(row)
    by_size = markdown({"Small": small, "Large": large, "Floor for the large": floor})
    return f"{by_size}\n\n{markdown({'Real game': real, 'Floor': real_floor})}"
