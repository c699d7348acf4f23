"""Lays out the text of the probe that a hunt writes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from twinrun.wording import plain

_HEADER = "# Written by `twinrun hunt`: the included probe, with a pin for each input that moves its outputs."


class _Plain(yaml.SafeDumper):
    """Writes YAML with no quotes around what looks like a number, since probes are read as text anyway."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012 (PyYAML's own attribute)


def probe_text(
    include: str,
    variables: Mapping[str, str],
    hooks: Mapping[str, Mapping[str, Any]],
    unpinned: Sequence[str],
    comments: Sequence[str],
    *,
    fixed_addresses: bool,
) -> str:
    """Return a probe that includes the hunted one, and adds these hooks with their pins.

    Including it keeps its paths right from any folder, and its secrets in one place. `unpinned` are its hooks
    whose pins turned out not to be needed.
    """
    lines = [_HEADER]
    for comment in comments:
        on_one_line = " ".join(plain(comment).split())
        lines.append(f"#   {on_one_line}")
    lines.append(f"include: {_flow(include)}")
    if variables:
        lines.append(f"vars: {_flow(dict(variables))}")
    if fixed_addresses:
        lines.append("fixed_addresses: true")
    if hooks or unpinned:
        lines.append("hooks:")
    lines += [f"  {_flow(name)}: {{pin: []}} # Not needed." for name in unpinned]
    for name, hook in hooks.items():
        lines.append(f"  {name}:")
        lines += [f"    {key}: {_flow(value)}" for key, value in hook.items() if key != "pin"]
        lines.append("    pin:")
        lines += [f"      - {_flow(pin)}" for pin in hook["pin"]]
    return "\n".join(lines) + "\n"


def _flow(value: object) -> str:
    """Return a value as YAML on one line. It is dumped inside a list, so that no end-of-document mark is added."""
    listed = yaml.dump(
        [value], Dumper=_Plain, default_flow_style=True, sort_keys=False, allow_unicode=True, width=math.inf
    )
    return listed.strip()[1:-1]
