"""The arguments of `twinrun scan`."""

from pathlib import Path
from typing import Annotated

import typer

from twinrun.cli import common
from twinrun.errors import UsageError
from twinrun.views.console import print_json


def scan(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A PE or ELF file.")],
    constants: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CONSTANT]...", help="0xHEX or decimal. By default, well-known generators'."),
    ] = None,
    byte_strings: Annotated[
        list[str] | None,
        typer.Option(
            "--bytes", metavar="HEX", help='Find bytes, such as "00 08 ?? dc", and what refers to them.'
        ),
    ] = None,
    texts: Annotated[
        list[str] | None,
        typer.Option("--text", metavar="TEXT", help="Find a text, and what refers to its string."),
    ] = None,
    references: Annotated[
        list[str] | None,
        typer.Option("--refs", metavar="ADDRESS", help="List what refers to an address or a name."),
    ] = None,
    addresses: Annotated[
        list[Path] | None,
        typer.Option("--addresses", metavar="FILE", help="An address file or folder that names functions."),
    ] = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The most rows to list.")] = 50,
    base: Annotated[
        str | None,
        typer.Option(
            "--base",
            metavar="ADDRESS",
            help="Where the address files have the program start, if they moved it.",
        ),
    ] = None,
    json: common.Json = False,
) -> None:
    """Find the code that uses a constant, some bytes or an address, such as a generator."""
    from twinrun.binaries.constants import parse_constant
    from twinrun.binaries.scan import scan_file
    from twinrun.probe.places.address_files import read_addresses
    from twinrun.views import scan as view

    named = read_addresses(addresses or [])
    if base is not None:
        named = named.counted_from(_parse_base(base))
    hits = scan_file(
        file,
        [parse_constant(text) for text in constants or ()],
        named,
        byte_strings=byte_strings or (),
        texts=texts or (),
        references=references or (),
    )
    if json:
        print_json(view.for_json(file, hits))
    else:
        common.print_sections(view.for_terminal(file, hits, limit))
    raise typer.Exit(0 if hits else 1)


def _parse_base(text: str) -> int:
    from twinrun import numbers

    address = numbers.address(text)
    if address is None:
        raise UsageError(f"--base {text} is not an address.", "Write it in hex with 0x, such as 0x100000.")
    return address
