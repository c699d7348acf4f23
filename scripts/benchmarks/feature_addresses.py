"""The rows of command_features.py that load each kind of address file."""

import csv
import json
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cells import Action, FeatureRow, both, lay
from feature_runs import remove_fresh_store

import twinrun
from twinrun.probe.places.address_files import read_addresses

_BASE = 0x400000
_MULTIPLIER = 1812433253
"""programs/draws.c uses this constant."""


class _Function(NamedTuple):
    group: str
    name: str
    address: int

    @property
    def symbol(self) -> str:
        """The name as Visual C++ mangles it."""
        return f"?{self.name}@{self.group}@@QAEHPAVWorld@@H@Z"


def _lines(heading: str, line: Callable[[_Function], str], functions: list[_Function]) -> str:
    return heading + "".join(f"{line(function)}\n" for function in functions)


def _x64dbg(functions: list[_Function]) -> str:
    labels, extents = [], []
    for function in functions:
        start = function.address - _BASE
        labels.append({"module": "draws", "address": hex(start), "manual": True, "text": function.name})
        extents.append({"module": "draws", "start": hex(start), "end": hex(start + 0x3F)})
    return json.dumps({"labels": labels, "functions": extents})


def _json(functions: list[_Function]) -> str:
    return json.dumps([{"name": each.name, "address": hex(each.address), "size": 64} for each in functions])


_KINDS: dict[str, Callable[[list[_Function]], str]] = {
    "a plain list": partial(_lines, "", lambda each: f"{each.name} {each.address:#010x}"),
    "IDA's list": partial(
        _lines,
        "Function name\tSegment\tStart\tLength\n",
        lambda each: f"{each.group}::{each.name}(World *,int)\t.text\t{each.address:08X}\t00000040",
    ),
    "reccmp's CSV": partial(
        _lines,
        "address|type|name|symbol\n",
        lambda each: f"{each.address:#x}|function|{each.group}::{each.name}|{each.symbol}",
    ),
    "a linker's map": partial(
        _lines,
        "  Address         Publics by Value              Rva+Base     Lib:Object\n",
        lambda each: f" 0001:{each.address - _BASE:08x}       {each.symbol} {each.address:08x} f   game.obj",
    ),
    "x64dbg's database": _x64dbg,
    "JSON": _json,
    "Ghidra's CSV": partial(
        _lines,
        '"Name","Location","Type","Namespace","Function Size"\n',
        lambda each: f'"{each.name}","{each.address:08x}","Function","{each.group}","64"',
    ),
}


def _floor(file: Path) -> tuple[str, Action]:
    if file.read_text().startswith(("{", "[")):
        return "`json.loads`", lambda: json.loads(file.read_bytes())
    return "`csv.reader`", lambda: deque(csv.reader(file.read_text().splitlines()), 0)


def _scan(program: Path, file: Path) -> None:
    twinrun.scan_file(program, [_MULTIPLIER], read_addresses([file]))


def address_files(names: int) -> Iterator[FeatureRow]:
    """Scan a tiny program with each kind of file, and then take its runs with the last kind."""
    program, file = lay("draws"), Path("names")
    functions = [_Function(f"Class{n // 20}", f"Method{n}", _BASE + 0x1000 + 0x40 * n) for n in range(names)]
    for kind, text_of in _KINDS.items():
        file.write_text(text_of(functions))
        cell = both(["scan", program, _MULTIPLIER, "--addresses", file], partial(_scan, program, file))
        yield FeatureRow(f"`scan --addresses`, {kind}: 100 names, 100,000", cell, *_floor(file))
    probe = Path("named.yaml")
    probe.write_text(f"include: draws.yaml\ntarget: {{address_files: [{file}]}}\n")
    yield FeatureRow("`run` with that file", both(["run", probe], partial(twinrun.run, probe)), *_floor(file))
    lay("game")
    probe.write_text(f"include: game.yaml\ntarget: {{address_files: [{file}]}}\n")
    hunt = partial(twinrun.hunt, probe, captures="fresh")
    cell = both(["hunt", probe, "--captures", "fresh"], hunt, after=remove_fresh_store)
    yield FeatureRow("`hunt` with that file", cell, *_floor(file))
