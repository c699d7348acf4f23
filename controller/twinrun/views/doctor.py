"""How a diagnosis is shown."""

from pathlib import Path

from twinrun.diagnosing.doctor import Diagnosis
from twinrun.views.section import Section, Text


def for_terminal(diagnosis: Diagnosis, probe: Path | None) -> list[Section]:
    """Return a line for each item, with the fix under each that failed."""
    lines = []
    for item in diagnosis.items:
        if item.fix:
            lines.append(Text(f"{item.name}: {item.found}", "bad", strong=True, lead="FAIL  "))
            lines.append(Text(item.fix, lead="      "))
        else:
            lines.append(Text(f"{item.name}: {item.found}", lead="ok    "))
    if not diagnosis.healthy:
        return [Section(lines)]
    guest = diagnosis.guest
    conclusion = f"{probe} is ready to run on {guest}." if probe else f"All is well on {guest}."
    return [Section(lines), Section([Text(conclusion, strong=True)])]
