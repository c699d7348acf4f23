"""Lays out the probe that a trace writes: the traced one, with a hook at the parting."""

from pathlib import Path

from twinrun.probe.including import flow, including_lines
from twinrun.probe.load import Probe
from twinrun.tracing.finding import Parting

_HEADER = "# Written by `twinrun trace`: the included probe, with a hook where its runs part."


def hook_name(probe: Probe) -> str:
    """Return a name that none of the probe's own hooks has."""
    name = "parting"
    while name in probe.spec.hooks:
        name += "_"
    return name


def probe_text(traced: Probe, folder: Path, parting: Parting, within: str | None) -> str:
    """Return the text of a probe that is to lie in `folder`."""
    lines = [_HEADER, *including_lines(traced, folder), "hooks:", f"  {hook_name(traced)}:"]
    lines.append(f"    at: {flow(parting.hook.at)}")
    if parting.hook.fields:
        lines.append(f"    fields: {flow(parting.hook.fields)}")
    if within:
        lines.append(f"    within: {flow(within)}")
    return "\n".join(lines) + "\n"
