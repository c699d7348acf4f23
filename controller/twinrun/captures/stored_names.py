"""Gathers all that a capture knows of its functions' names: the modules' symbols, and the user's own names."""

import re
from collections import defaultdict
from typing import TYPE_CHECKING

import msgspec

from twinrun.captures.capture import Capture, damaged
from twinrun.captures.function_names import GIVEN_NAMES, GivenName, ModuleFunctions
from twinrun.formats.wrapping import read_content
from twinrun.runner.functions.table import FunctionSymbol, FunctionTable
from twinrun.runner.job import FUNCTIONS, Place

if TYPE_CHECKING:
    from twinrun.captures.notes import Notes

_WITH_OFFSET = re.compile(r"\+\s*[0-9a-fA-F]\w*$")
_AN_ADDRESS = re.compile(r"(^|[!:])(0x)?[a-f]*\d[0-9a-f]*h?$", re.IGNORECASE)


def stored_names(capture: Capture, notes: "Notes") -> dict[str, ModuleFunctions]:
    """Return the functions of each module. An older capture has only the names of its probe's places."""
    try:
        listed = msgspec.json.Decoder(FunctionTable).decode_lines(_inflated(capture, f"events/{FUNCTIONS}"))
        given = msgspec.json.decode(_inflated(capture, GIVEN_NAMES) or b"[]", type=list[GivenName])
    except msgspec.DecodeError:
        raise damaged(capture.folder, "the names of its functions cannot be read") from None
    tables = {table.module: table for table in listed}
    symbols = _names_of_places(capture, notes)
    modules = {written: _module_named(written, notes) for written in {name.module for name in given}}
    for name in given:
        module = modules[name.module]
        if module is None or not (name.is_rva or module in tables):
            continue
        rva = name.address if name.is_rva else name.address - tables[module].linked_base
        symbols[module].append(FunctionSymbol(rva, name.size, name.name))
    return {module: ModuleFunctions(tables.get(module), symbols[module]) for module in {*tables, *symbols}}


def _inflated(capture: Capture, name: str) -> bytes:
    return read_content(capture.file(name)).inflated if name in capture.run.files else b""


def _names_of_places(capture: Capture, notes: "Notes") -> defaultdict[str, list[FunctionSymbol]]:
    """Return, by module, the places that the probe calls by a name."""
    symbols = defaultdict(list)
    places = capture.request.instrument["places"] if capture.request.instrument else []
    for space in notes.spaces():
        for number, place in enumerate(places):
            address = space.places.get(number)
            if address and _is_a_name(place) and (module := space.module_at(address)):
                symbols[module.name].append(FunctionSymbol(address - module.base, 0, place["text"]))
    return symbols


def _is_a_name(place: Place) -> bool:
    """Return whether a place's text is a name that the user gave it. A symbol is in its module's table already."""
    text = place["text"]
    if place["kind"] in ("symbol", "several") or _WITH_OFFSET.search(text):
        return False
    if text == place.get("pattern") or text.startswith("the callee at "):
        return False
    return not _AN_ADDRESS.search(text)


def _module_named(written: str | None, notes: "Notes") -> str | None:
    """Return the one module that the user means by a file name in any case, with or without its extension."""
    if written is None:
        return notes.main.name if notes.main else None
    pattern = re.compile(rf"{re.escape(written)}(\.dll|\.exe|\.so)?(\.\d+)*", re.IGNORECASE)
    names = {module.name for space in notes.spaces() for module in space.modules}
    matching = list(filter(pattern.fullmatch, names))
    return matching[0] if len(matching) == 1 else None
