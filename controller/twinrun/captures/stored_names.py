"""Gathers all that a capture knows of its functions' names: the modules' symbols, and the user's own names."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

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


class _PlaceName(NamedTuple):
    """The name that a probe has for one of its places."""

    module: str
    rva: int
    name: str


def stored_names(capture: Capture, notes: "Notes") -> dict[str, ModuleFunctions]:
    """Return the functions of each module. An older capture has only the names of its probe's places."""
    listed, given = _inflated(capture, f"events/{FUNCTIONS}"), _inflated(capture, GIVEN_NAMES) or b"[]"
    main = notes.main.name if notes.main else None
    loaded = frozenset(module.name for space in notes.spaces() for module in space.modules)
    try:
        return _functions(listed, given, tuple(_names_of_places(capture, notes)), main, loaded)
    except msgspec.DecodeError:
        raise damaged(capture.folder, "the names of its functions cannot be read") from None


@lru_cache(2)
def _functions(
    listed: bytes, given: bytes, places: tuple[_PlaceName, ...], main: str | None, loaded: frozenset[str]
) -> dict[str, ModuleFunctions]:
    """Decode and sort the names. All the runs of a probe have the same ones, so that is done once for them all."""
    tables = {table.module: table for table in msgspec.json.Decoder(FunctionTable).decode_lines(listed)}
    names = msgspec.json.decode(given, type=list[GivenName])
    symbols = defaultdict(list)
    for place in places:
        symbols[place.module].append(FunctionSymbol(place.rva, 0, place.name))
    modules = {written: _module_named(written, main, loaded) for written in {name.module for name in names}}
    for name in names:
        module = modules[name.module]
        if module is None or not (name.is_rva or module in tables):
            continue
        rva = name.address if name.is_rva else name.address - tables[module].linked_base
        symbols[module].append(FunctionSymbol(rva, name.size, name.name))
    return {module: ModuleFunctions(tables.get(module), symbols[module]) for module in {*tables, *symbols}}


def _inflated(capture: Capture, name: str) -> bytes:
    return read_content(capture.file(name)).inflated if name in capture.run.files else b""


def _names_of_places(capture: Capture, notes: "Notes") -> Iterator[_PlaceName]:
    """Yield the places that the probe calls by a name."""
    places = capture.request.instrument["places"] if capture.request.instrument else []
    for space in notes.spaces():
        for number, place in enumerate(places):
            address = space.places.get(number)
            if address and _is_a_name(place) and (module := space.module_at(address)):
                yield _PlaceName(module.name, address - module.base, place["text"])


def _is_a_name(place: Place) -> bool:
    """Return whether a place's text is a name that the user gave it. A symbol is in its module's table already."""
    text = place["text"]
    if place["kind"] in ("symbol", "several") or _WITH_OFFSET.search(text):
        return False
    if text == place.get("pattern") or text.startswith("the callee at "):
        return False
    return not _AN_ADDRESS.search(text)


def _module_named(written: str | None, main: str | None, loaded: frozenset[str]) -> str | None:
    """Return the one module that the user means by a file name in any case, with or without its extension."""
    if written is None:
        return main
    pattern = re.compile(rf"{re.escape(written)}(\.dll|\.exe|\.so)?(\.\d+)*", re.IGNORECASE)
    matching = list(filter(pattern.fullmatch, loaded))
    return matching[0] if len(matching) == 1 else None
