"""The arguments of `twinrun scan`."""

from pathlib import Path
from typing import Annotated

import typer

from twinrun.cli import common
from twinrun.views.console import print_json


def scan(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A PE or ELF file.")],
    constants: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CONSTANT]...", help="0xHEX or decimal. By default, well-known generators'."),
    ] = None,
    addresses: Annotated[
        list[Path] | None,
        typer.Option("--addresses", metavar="FILE", help="An address file or folder that names functions."),
    ] = None,
    json: common.Json = False,
) -> None:
    """Find the instructions that use a constant, such as a generator's inlined seeding."""

    from twinrun.binaries.constants import parse_constant
    from twinrun.binaries.scan import scan_file
    from twinrun.probe.places.address_files import read_addresses
    from twinrun.views import scan as view

    hits = scan_file(
        file, [parse_constant(text) for text in constants or ()], read_addresses(addresses or [])
    )
    if json:
        print_json(view.for_json(file, hits))
    else:
        common.print_sections(view.for_terminal(file, hits))
    raise typer.Exit(0 if hits else 1)
