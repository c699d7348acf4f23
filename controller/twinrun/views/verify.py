"""How the check of captures against their hashes is shown."""

from collections.abc import Mapping, Sequence

from twinrun.views.section import Section, Text


def for_terminal(problems: Mapping[str, Sequence[str]]) -> list[Section]:
    """Return a line for each capture's folder."""
    return [Section([Text(f"{folder}: {'; '.join(found) or 'whole'}") for folder, found in problems.items()])]
