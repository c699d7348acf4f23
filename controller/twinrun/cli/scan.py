"""twinrun scan"""

from pathlib import Path
from typing import Annotated

import typer

from twinrun.cli.common import Json, print_json, print_table, say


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
    json: Json = False,
) -> None:
    """Find the instructions that use a constant, such as a generator's inlined seeding."""
    from dataclasses import asdict

    from twinrun.binaries.constants import parse_constant
    from twinrun.binaries.scan import scan_file
    from twinrun.probe.address_files import read_addresses

    hits = scan_file(
        file, [parse_constant(text) for text in constants or ()], read_addresses(addresses or [])
    )
    if json:
        found = [
            asdict(hit) | {"constant": hex(hit.constant), "address": f"{hit.address:#010x}"} for hit in hits
        ]
        print_json({"file": file, "hits": found})
    elif hits:
        rows: list[list[object]] = [
            [
                f"{hit.address:#010x}",
                hit.place,
                f"{'' if hit.inside else 'perhaps '}{hit.function}" if hit.function else "",
                hit.instruction or f"data in {hit.section}",
                f"{hit.constant:#x} {hit.meaning or ''}",
            ]
            for hit in hits
        ]
        print_table(["Address", "Place", "Function", "Instruction", "Constant"], rows)
    else:
        say(f"Found none of the constants in {file}.")
        say("A compiler may have turned a multiplication into shifts, or the file may be packed.")
    raise typer.Exit(0 if hits else 1)
