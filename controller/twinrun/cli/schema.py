"""The arguments of `twinrun schema`."""

import json as jsonlib
from typing import Annotated

import typer

from twinrun.cli import common

_Script = Annotated[bool, typer.Option("--script", help="Print the types of a probe's Frida script instead.")]


def schema(json: common.Json = False, script: _Script = False) -> None:
    """Print the JSON Schema of a probe, for editors."""
    if script:
        from importlib import resources

        print(resources.files("twinrun.agent").joinpath("script/twinrun.d.ts").read_text("utf-8"), end="")
        return
    from twinrun.probe.json_schema import probe_schema

    print(jsonlib.dumps(probe_schema(), indent=None if json else 1))
