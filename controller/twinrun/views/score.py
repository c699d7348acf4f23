"""How the score of two files is shown."""

from twinrun.compare.score import LeafCounts, Score
from twinrun.views.section import Block, Section, TableColumn, Text, TextTable

_COLUMNS = (
    TableColumn("remaining", "number"),
    TableColumn("regressed", "number"),
    TableColumn("leaves", "code"),
)
_TERMINAL_ROWS = 10


def counts_text(counts: LeafCounts) -> str:
    return (
        f"baseline {counts.baseline:,}, closed {counts.closed:,}, "
        f"regressed {counts.regressed:,}, remaining {counts.remaining:,}"
    )


def score_section(score: Score) -> Section:
    """Return the remaining leaves by path, and then the counts."""
    rows = [[group.remaining, group.regressed, group.path] for group in score.groups()]
    blocks: list[Block] = [
        TextTable(_COLUMNS, rows, terminal_rows=_TERMINAL_ROWS),
        Text(f"Score, in leaves: {counts_text(score)}.", strong=True),
    ]
    if score.copied.baseline or score.copied.remaining:
        blocks.append(Text(f"Copied from the recording, and counted apart: {counts_text(score.copied)}."))
    blocks += [Text(f"No leaf under {path} differs in either file.") for path in score.unused_patterns]
    return Section(blocks)
