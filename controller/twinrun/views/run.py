"""How one fresh run is shown."""

from pathlib import Path

from twinrun.running.run import RunResult
from twinrun.views.predictions import predictions_section
from twinrun.views.section import Section, Text
from twinrun.views.summary import summary


def for_terminal(result: RunResult, pin_from: Path | None) -> list[Section]:
    lines = summary(result.capture)
    if result.reproduced is True:
        lines.append(Text(f"The outputs are those of {pin_from}.", strong=True))
    elif result.reproduced is False:
        lines.append(Text(f"The outputs differ from those of {pin_from}.", strong=True))
    return [Section(lines), predictions_section(result.predictions), _advice(result)]


def _advice(result: RunResult) -> Section:
    request = result.capture.request
    hooks = request.instrument["hooks"] if request.instrument else []
    lines = []
    if request.arm == "log" and any(hook["pin"] for hook in hooks):
        lines.append(Text("The probe's pins were not applied: that takes --arm pin, --seeds or --pin-from."))
    if not result.faults:
        lines.append(
            Text("One run cannot show that the program repeats itself. `twinrun check` compares several.")
        )
    has_ledger = hooks and not result.faults and "generators" in request.probe.declares
    command = "ledger" if has_ledger else "show"
    return Section([*lines, Text(f"Next: twinrun {command} {result.capture.folder}")])
