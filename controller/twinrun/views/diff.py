"""How a comparison of two captures or two files is shown."""

from twinrun.diffing.diff import DiffResult
from twinrun.views.differences import difference_table
from twinrun.views.section import Section, Text


def for_terminal(result: DiffResult, limit: int) -> list[Section]:
    remarks = map(Text, (*result.notes, *result.faults))
    table = difference_table(result.differences, limit)
    sections = [Section([table, *remarks, Text(_conclusion(result), strong=True)])]
    if result.score:
        from twinrun.views.score import score_section  # A plain diff of two files must start quickly.

        sections.append(score_section(result.score))
    if result.trace and result.trace.first and len(result.trace.parts) > 1:
        from twinrun.views.trace_parts import parts_section

        sections.append(parts_section(result.trace.parts))
    return sections


def _conclusion(result: DiffResult) -> str:
    if result.equal:
        return "Equal in what was compared." if result.partial else "Equal."
    return "Different." if result.exit_status == 1 else "Inconclusive."
