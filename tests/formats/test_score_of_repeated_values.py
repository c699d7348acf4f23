"""Scores of rows in which few values repeat, where some shift nearly always fits by chance."""

import json
import random

import pytest

import twinrun
from support import saves


@pytest.mark.parametrize(
    "written",
    [
        lambda row: json.dumps({"row": row}).encode(),
        lambda row: json.dumps([{"x": value} for value in row]).encode(),
        lambda row: "".join(f"{value}\n" for value in row).encode(),
        lambda row: saves.pack(saves.game(extra=[("Row", [("Slot", value) for value in row])])),
    ],
    ids=["numbers", "objects", "lines", "save"],
)
def test_the_score_of_a_row_of_slots_is_that_of_its_positions(tmp_path, written):
    draw = random.Random(1)
    for _ in range(150):
        oracle = [draw.randrange(3) for _ in range(draw.randrange(2, 30))]
        mine, start = (
            [value if draw.random() < 0.6 else draw.randrange(3) for value in oracle] for _ in "ab"
        )
        for name, row in {"oracle": oracle, "mine": mine, "start": start}.items():
            (tmp_path / name).write_bytes(written(row))
        score = twinrun.diff(tmp_path / "oracle", tmp_path / "mine", start=tmp_path / "start").score
        before, now = ({at for at, value in enumerate(row) if value != oracle[at]} for row in (start, mine))
        expected = len(before), len(before - now), len(now - before), len(now)
        assert (score.baseline, score.closed, score.regressed, score.remaining) == expected
