"""How the hits of a scan are shown."""

from collections.abc import Sequence
from pathlib import Path

from twinrun.binaries.scan import Hit
from twinrun.binaries.search import Access
from twinrun.views.section import Block, Section, TableColumn, Text, TextTable
from twinrun.wording import first_few

_NAMED = 20
_DOES: dict[Access, str] = {
    "call": "calls",
    "jump": "jumps to",
    "read": "reads",
    "write": "writes",
    "address": "takes the address",
    "pointer": "points to",
}


def for_json(file: Path, hits: Sequence[Hit]) -> dict[str, object]:
    return {"file": file, "hits": list(map(_as_json, hits))}


def _as_json(hit: Hit) -> dict[str, object]:
    addresses = {"address": hit.address, "function_start": hit.function_start, "target": hit.target}
    return {
        **vars(hit),
        **{key: None if address is None else f"{address:#010x}" for key, address in addresses.items()},
        "constant": None if hit.constant is None else hex(hit.constant),
        "references": list(map(_as_json, hit.references)),
    }


def for_terminal(file: Path, hits: Sequence[Hit], limit: int) -> list[Section]:
    if not hits:
        causes = (
            "A compiler may have turned a multiplication into shifts, code may reach an address through a pointer, "
            "or the file may be packed."
        )
        return [Section([Text(f"Found nothing in {file}."), Text(causes)])]
    columns = list(map(TableColumn, ("Address", "Place", "Function", "Instruction", "Found")))
    listed = [each for hit in hits for each in (hit, *hit.references)]
    blocks: list[Block] = [
        TextTable(columns, list(map(_row, listed)), terminal_rows=limit, rest=": use --limit or --json")
    ]
    # What is found often must not hide that something else was found at all.
    shown = set(map(_sought, listed[:limit]))
    hidden = [_sought(hit) for hit in hits if _sought(hit) not in shown]
    if hidden:
        blocks.append(Text(f"Only those rows have: {first_few(list(dict.fromkeys(hidden)), _NAMED)}."))
    return [Section(blocks)]


def _sought(hit: Hit) -> str:
    return f"{hit.sought} ({hit.meaning})" if hit.meaning else hit.sought


def _row(hit: Hit) -> list[object]:
    function = hit.function
    if function and not hit.inside:
        function = f"perhaps {function}"
    instruction = hit.instruction or f"data in {hit.section}"
    found = f"{_DOES[hit.access]} {hit.sought}" if hit.access else f"{hit.sought} {hit.meaning or ''}"
    return [f"{hit.address:#010x}", hit.place, function, instruction, found]
