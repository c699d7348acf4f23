"""How the hits of a scan are shown."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from twinrun.binaries.scan import Hit
from twinrun.views.section import Section, TableColumn, Text, TextTable


def for_json(file: Path, hits: Sequence[Hit]) -> dict[str, object]:
    listed = [
        asdict(hit) | {"constant": hex(hit.constant), "address": f"{hit.address:#010x}"} for hit in hits
    ]
    return {"file": file, "hits": listed}


def for_terminal(file: Path, hits: Sequence[Hit]) -> list[Section]:
    if not hits:
        causes = "A compiler may have turned a multiplication into shifts, or the file may be packed."
        return [Section([Text(f"Found none of the constants in {file}."), Text(causes)])]
    columns = list(map(TableColumn, ("Address", "Place", "Function", "Instruction", "Constant")))
    return [Section([TextTable(columns, list(map(_row, hits)))])]


def _row(hit: Hit) -> list[object]:
    function = hit.function
    if function and not hit.inside:
        function = f"perhaps {function}"
    instruction = hit.instruction or f"data in {hit.section}"
    return [
        f"{hit.address:#010x}",
        hit.place,
        function,
        instruction,
        f"{hit.constant:#x} {hit.meaning or ''}",
    ]
