"""Spells a symbol as its source code names the function."""

import re
from functools import lru_cache

_MANGLED = re.compile(r"_Z|\?")
_LONGEST_SYMBOL = 2048
"""A longer symbol stays mangled, because the demangler recurses as deeply as a name is nested."""
_VARIABLE = re.compile(r"\?\w[\w@]*@@[0-3].*")
"""Visual C++ marks a variable with a digit after its name and scopes, and then gives its type."""
_OPERATOR = re.compile(r"\boperator\b\s*(\(\)|<=>|<<?=?|>>?=?|->\*?|[^(<]*)")
_BRACKET = re.compile(r"([(<{`)>}'])")
_AFTER_PARAMETERS = re.compile(r"\(_*\)[\w\s&]*$")


@lru_cache(1 << 12)
def as_in_source(symbol: str) -> str:
    """Return `Dice::roll` for a C++ symbol of it, without the result and the parameters. Other names stay as they are."""
    if not _MANGLED.match(symbol) or len(symbol) > _LONGEST_SYMBOL or not symbol.isascii():
        return symbol
    # Most programs have no C++ names, so this is imported late.
    from pydemumble import demangle  # type: ignore[import-untyped]

    # A compiler adds `.cold` or `.part.0` to the symbol of a function's piece.
    declaration: str = demangle(symbol.partition(".")[0])
    if declaration and _VARIABLE.fullmatch(symbol):
        return declaration[_outline(declaration).rfind(" ") + 1 :].lstrip("*&")
    return without_parameters(declaration) or declaration or symbol


def without_parameters(declaration: str) -> str | None:
    """Return `Dice::roll` for `int Dice::roll(int) const`, or None if the text declares no function."""
    outline = _outline(declaration)
    parameters = _AFTER_PARAMETERS.search(outline)
    if not parameters:
        return None
    # A lambda in a method has that method's `const` in its name.
    start = outline[: parameters.start()].replace(" const::", "_const::").rfind(" ") + 1
    return declaration[start : parameters.start()].lstrip("*&")


def _outline(declaration: str) -> str:
    """Return the text with `_` for each character that is inside brackets or belongs to an operator's name."""
    if "operator" in declaration:
        declaration = _OPERATOR.sub(lambda found: "_" * len(found[0]), declaration)
    depth, pieces = 0, []
    # Each piece is one bracket, or the text between two.
    for piece in filter(None, _BRACKET.split(declaration)):
        if piece in ")>}'" and depth:
            depth -= 1
        pieces.append("_" * len(piece) if depth else piece)
        if piece in "(<{`":
            depth += 1
    return "".join(pieces)
