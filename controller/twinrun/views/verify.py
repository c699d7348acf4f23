"""How the check of captures against their hashes is shown."""

from collections.abc import Mapping, Sequence

from twinrun.views.section import Section, Text
from twinrun.wording import count

_LISTED = 20


def for_terminal(problems: Mapping[str, Sequence[str]]) -> list[Section]:
    """Return a line for each capture's folder. Of many, only the first damaged ones are named."""
    if len(problems) <= _LISTED:
        return [Section([_line(folder, found) for folder, found in problems.items()])]
    damaged = [_line(folder, found) for folder, found in problems.items() if found]
    lines = damaged[:_LISTED]
    if rest := damaged[_LISTED:]:
        lines.append(Text(f"... and {len(rest):,} more, which --json lists."))
    whole = len(problems) - len(damaged)
    return [Section([*lines, Text(f"Whole: {whole:,} of {count(len(problems), 'capture')}.", strong=True)])]


def _line(folder: str, problems: Sequence[str]) -> Text:
    return Text(f"{folder}: {'; '.join(problems) or 'whole'}")
