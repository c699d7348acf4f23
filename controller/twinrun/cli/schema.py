"""The arguments of `twinrun schema`."""

import json as jsonlib

from twinrun.cli import common


def schema(json: common.Json = False) -> None:
    """Print the JSON Schema of a probe, for editors."""
    from twinrun.probe.json_schema import probe_schema

    print(jsonlib.dumps(probe_schema(), indent=None if json else 1))
