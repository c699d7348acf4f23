"""How a learnt mask is shown."""

from pathlib import Path

from twinrun.structures.learn_mask import MaskResult
from twinrun.structures.masks import spelled
from twinrun.structures.walk_settings import settings_text
from twinrun.views.differences import difference_table
from twinrun.views.section import Block, Section, TableColumn, Text, TextTable
from twinrun.wording import count

_LISTED = 40
_MISSES_WORTH_SAYING = 0.01


def for_terminal(result: MaskResult, written: Path | None, *, piped: bool) -> list[Section]:
    """Return what `mask` prints. `piped` says that the mask went to standard output."""
    runs = count(len(result.captures), "run")
    blocks: list[Block] = [Text(f"{runs} with identical outputs ({settings_text(result.captures[0])}).")]
    if result.mask:
        rows = [
            [place, ", ".join(map(spelled, spans)), result.meanings[place]]
            for place, spans in result.mask.items()
        ]
        columns = [TableColumn("in"), TableColumn("bytes that vary"), TableColumn("what they are")]
        blocks.append(TextTable(columns, rows, terminal_rows=_LISTED))
    else:
        blocks.append(Text("No byte needs a mask."))
    if result.expected_misses >= _MISSES_WORTH_SAYING:
        misses = (
            f"Garbage matches by chance one time in 256: expect {result.expected_misses:.2f} bytes that no layout "
            "describes to have been missed. Each further run makes that 256 times rarer."
        )
        blocks.append(Text(misses))
    if result.unmasked:
        blocks += [
            Text("These fields vary although the outputs agree, and are not masked:", "unsure", strong=True),
            difference_table(result.unmasked, _LISTED),
            Text("If one means nothing, give it `noise: true` or a `when` in its layout."),
        ]
    if not written:
        blocks.append(Text("Keep it with --write FILE."))
    elif not piped:
        blocks.append(Text(f"Wrote {written}. Review it, then use it with `twinrun diff --mask`."))
    return [Section(blocks)]
