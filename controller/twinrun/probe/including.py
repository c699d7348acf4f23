"""Writes the start of a probe that includes another, as `hunt` and `trace` do to add their hooks."""

import math
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from twinrun.probe.load import Probe


class _Plain(yaml.SafeDumper):
    """Writes YAML with no quotes around what looks like a number, since probes are read as text anyway."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012 (PyYAML's own attribute)


def including_lines(probe: Probe, folder: Path) -> list[str]:
    """Return the lines by which a probe in `folder` includes this one, with the variables that were set for it.

    Including it keeps its paths right from any folder, and its secrets in one place.
    """
    lines = [f"include: {flow(_path_from(folder, probe.path))}"]
    public = {name: value for name, value in probe.variables.items() if name not in probe.withheld.variables}
    if public:
        lines.append(f"vars: {flow(public)}")
    return lines


def _path_from(folder: Path, path: Path) -> str:
    whole = path.parent.resolve() / path.name
    with suppress(ValueError):  # On another drive.
        return Path(os.path.relpath(whole, folder.resolve())).as_posix()
    return whole.as_posix()


def flow(value: object) -> str:
    """Return a value as YAML on one line. It is dumped inside a list, so that no end-of-document mark is added."""
    listed = yaml.dump(
        [value], Dumper=_Plain, default_flow_style=True, sort_keys=False, allow_unicode=True, width=math.inf
    )
    return listed.strip()[1:-1]
