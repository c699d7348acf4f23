"""The text of the probe that a hunt writes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from twinrun.wording import plain

_HEADER = "# Written by `twinrun hunt`: the included probe, with a pin for each input that moves its outputs."


class _Plain(yaml.SafeDumper):
    """Probes are read as text, so what looks like a number needs no quotes."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012 (PyYAML's own attribute)


def probe_text(
    include: str,
    variables: Mapping[str, str],
    hooks: Mapping[str, Mapping[str, Any]],
    unpinned: Sequence[str],
    comments: Sequence[str],
) -> str:
    """Including the hunted probe keeps its paths right from any folder, and its secrets in one place.

    `unpinned` are its hooks whose pins turned out not to be needed.
    """
    lines = [_HEADER, *(f"#   {' '.join(plain(each).split())}" for each in comments)]
    lines.append(f"include: {_flow(include)}")
    lines += [f"vars: {_flow(dict(variables))}"] if variables else []
    lines += ["hooks:"] if hooks or unpinned else []
    lines += [f"  {_flow(name)}: {{pin: []}} # Not needed." for name in unpinned]
    for name, hook in hooks.items():
        lines.append(f"  {name}:")
        lines += [f"    {key}: {_flow(value)}" for key, value in hook.items() if key != "pin"]
        lines += ["    pin:", *(f"      - {_flow(pin)}" for pin in hook["pin"])]
    return "\n".join(lines) + "\n"


def _flow(value: object) -> str:
    listed = yaml.dump(
        [value], Dumper=_Plain, default_flow_style=True, sort_keys=False, allow_unicode=True, width=math.inf
    )
    return listed.strip()[1:-1]
