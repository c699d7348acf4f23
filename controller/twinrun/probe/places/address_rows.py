"""Splits a table of addresses into rows of cells, whatever separates its columns."""

import csv
import re
from typing import NamedTuple

from twinrun.probe.places.address_entries import HEX, NAME_KEYS, PLACE_KEYS, is_address, plain_key

PLAIN_LIST = " "
"""This separator stands for any run of white space."""
SAMPLE = 200
"""So many lines decide which separator a table has, and may come before its headings."""
_SEPARATORS = (",", ";", "\t", "|", PLAIN_LIST)
_NAME_KEYS = frozenset(NAME_KEYS)
_LONGEST_LINE = 1 << 16
_MOST_WORDS = 1 << 10
"""In a plain list, what follows so many words of a line is one cell."""
_TRAILING_COMMENT = re.compile(r"\s(//|#|;).*|;\s*(//.*)?$")
_HEADING_WORD = re.compile(r"RVAs?|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_OF_AN_ADDRESS = {"address", "addr", "va", "virtual", "absolute", "start", "function", "hex", "in"}


class Line(NamedTuple):
    number: int
    text: str


class Row(NamedTuple):
    number: int
    cells: list[str]


class Table(NamedTuple):
    separator: str
    rows: list[Row]
    comments: list[Line]


def split_table(text: str) -> Table:
    lines, comments = [], []
    for number, written in enumerate(text.split("\n"), 1):
        if len(written) > _LONGEST_LINE:
            raise ValueError(f"line {number} has more than {_LONGEST_LINE:,} characters")
        if written.lstrip().startswith(("#", "//")) and not _is_commented_header(written):
            comments.append(Line(number, written))
        elif written.strip():
            lines.append(Line(number, written.lstrip("#/ ")))
    separator = max(_SEPARATORS, key=lambda separator: _fit(lines[:SAMPLE], separator))
    # A quote that is never closed takes in all that follows it, and so this last line too.
    end = Line(0, "end")
    *rows, last = _rows([*lines, end], separator)
    if last.cells != [end.text]:
        raise ValueError(f"a quote in line {last.number} is never closed")
    return Table(separator, rows, comments)


def number_in(cell: str) -> int | None:
    """Return a cell's value if it were hexadecimal. A word such as `facade` is no number."""
    found = HEX.fullmatch(cell)
    if not found or not (found["digits"][0].isdigit() or is_address(cell)):
        return None
    return int(found["digits"], 16)


def has_number(cells: list[str]) -> bool:
    return any(number_in(cell) is not None for cell in cells)


def heading_words(text: str) -> set[str]:
    """Return the words of a heading in lower case, also those of `FileOffset` and `file_offset`."""
    return {word.lower() for word in _HEADING_WORD.findall(text)}


def key_of(heading: str) -> str:
    """Return the key of JSON that a heading stands for. `Relative Address` and `RVA (hex)` both stand for `rva`."""
    key, words = plain_key(heading), heading_words(heading)
    if key in ("dll", "module name"):
        return "module"
    if key in (*PLACE_KEYS, "relative") or words & {"end", "dec", "decimal"}:
        return key
    if words & {"rva", "rvas", "relative"}:
        return "rva"
    if words & {"offset", "offsets"}:
        return "offset"
    if words & {"address", "addr", "va"} and words <= _OF_AN_ADDRESS:
        return "address"
    return key


def is_header(cells: list[str]) -> bool:
    """Return whether a row has the headings of both names and addresses."""
    if _NAME_KEYS.isdisjoint(map(plain_key, cells)) or has_number(cells):
        return False
    return any(key_of(cell) in PLACE_KEYS for cell in cells)


def _is_commented_header(comment: str) -> bool:
    """Return whether a comment has only headings, such as `# name,rva`. They say what the numbers mean."""
    words = re.findall(r"\w+", comment.lower())
    return all(word in (*NAME_KEYS, *PLACE_KEYS, "size", "type") for word in words) and is_header(words)


def _fit(lines: list[Line], separator: str) -> tuple[bool, int]:
    """Return how well a separator suits some lines: whether it shows headings, and in how many it shows an address."""
    rows = [row.cells for row in _rows(lines, separator)]
    with_address = sum(any(map(number_in, cells)) and not all(map(number_in, cells)) for cells in rows)
    # A title may have the words of headings, with spaces between them.
    return separator != PLAIN_LIST and any(map(is_header, rows)), with_address


def _rows(lines: list[Line], separator: str) -> list[Row]:
    """Split lines into cells. A cell in quotes may go on over several lines."""
    if separator == PLAIN_LIST:
        return [Row(line.number, _words(line.text)) for line in lines]
    # Ghidra and reccmp put a backslash before a separator or a quote in a cell. One that ends a line escapes nothing.
    texts = [line.text.rstrip("\\") for line in lines]
    reader = csv.reader(texts, delimiter=separator, escapechar="\\", skipinitialspace=True)
    rows, start = [], 0
    try:
        for cells in reader:
            rows.append(Row(lines[start].number, [_without_markup(cell.strip()) for cell in cells]))
            start = reader.line_num
    except csv.Error:
        raise ValueError(f"a quote in line {lines[start].number} is never closed") from None
    return rows


def _without_markup(cell: str) -> str:
    """Return a cell without the backticks that Markdown puts around code."""
    if cell.startswith("`") and cell.endswith("`"):
        return cell[1:-1]
    return cell


def _words(line: str) -> list[str]:
    """Split a line of a plain list. The words of `operator new` or of `game.exe + 0x1000` stay together."""
    text = _without_assignment(_TRAILING_COMMENT.sub("", line))
    words = [word.rstrip(":") for word in text.split(maxsplit=_MOST_WORDS)]
    words = [word for word in words if word not in ("", "=")]
    if not any(map(number_in, words)):
        return re.split(r"\s{2,}", line.strip()) if "  " in line.strip() else words
    cells: list[str] = []
    for word in words:
        if cells and (cells[-1].endswith("operator") or _has_open_bracket(cells[-1])):
            cells[-1] += f" {word}"
        elif cells and (word.startswith("+") or (cells[-1].endswith("+") and "operator" not in cells[-1])):
            cells[-1] += word
        else:
            cells.append(word)
    return cells


def _without_assignment(line: str) -> str:
    """Put a space for the sign in `name=0x401000`. After an address, `end=0x401040` is a remark and stays one word."""
    if "=" not in line:
        return line
    before = line.partition("=")[0].split()
    if any("operator" in word for word in before) or (len(before) > 1 and has_number(before)):
        return line
    return line.replace("=", " ", 1)


def _has_open_bracket(name: str) -> bool:
    is_template = name.count("<") > name.count(">") and "operator" not in name
    return is_template or name.count("(") > name.count(")") or name.count("`") > name.count("'")
