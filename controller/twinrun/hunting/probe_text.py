"""Lays out the text of the probe that a hunt writes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from twinrun.probe.including import flow, including_lines
from twinrun.probe.load import Probe
from twinrun.wording import plain

_HEADER = "# Written by `twinrun hunt`: the included probe, with a pin for each input that moves its outputs."


def probe_text(
    hunted: Probe,
    folder: Path,
    hooks: Mapping[str, Mapping[str, Any]],
    unpinned: Sequence[str],
    comments: Sequence[str],
    *,
    fixed_addresses: bool,
) -> str:
    """Return a probe for `folder` that includes the hunted one, and adds these hooks with their pins.

    `unpinned` are the hunted probe's hooks whose pins turned out not to be needed.
    """
    lines = [_HEADER]
    for comment in comments:
        on_one_line = " ".join(plain(comment).split())
        lines.append(f"#   {on_one_line}")
    lines += including_lines(hunted, folder)
    if fixed_addresses:
        lines.append("fixed_addresses: true")
    if hooks or unpinned:
        lines.append("hooks:")
    lines += [f"  {flow(name)}: {{pin: []}} # Not needed." for name in unpinned]
    for name, hook in hooks.items():
        lines.append(f"  {name}:")
        lines += [f"    {key}: {flow(value)}" for key, value in hook.items() if key != "pin"]
        lines.append("    pin:")
        lines += [f"      - {flow(pin)}" for pin in hook["pin"]]
    return "\n".join(lines) + "\n"
