"""Reads named addresses from tables: CSV with any usual separator, and plain lists, with or without headings."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from twinrun.probe.places.address_entries import (
    HEX,
    NAME_KEYS,
    PLACE_KEYS,
    entry_from_fields,
    first_key,
    is_address,
    plain_key,
)
from twinrun.probe.places.addresses import AddressEntry

_SEPARATORS = (",", ";", "\t", "|", " ")
"""The space stands for any run of white space."""
_SAMPLE = 200
"""So many lines decide which separator a table has."""
_LONGEST_LINE = 1 << 16
_LOWEST_ADDRESS = 0x1000
"""In a table without headings, a column of smaller numbers has sizes."""
_KINDS = re.compile(
    r".?|\.\w+|__(cdecl|stdcall|thiscall|fastcall)|func|function|global|data|label|library|stub|string|vtable",
    re.I,
)
"""Words that say what a symbol is, and so are unlikely to be its name."""
_TRAILING_COMMENT = re.compile(r"\s(//|#|;).*|;\s*(//.*)?$")


class _Line(NamedTuple):
    number: int
    text: str


class _Row(NamedTuple):
    number: int
    cells: list[str]


class _Record(NamedTuple):
    """One row, by the headings of its columns."""

    number: int
    fields: dict[str, str]


def table_entries(text: str, source: str) -> Iterator[AddressEntry]:
    lines = [_Line(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if long := next((line for line in lines if len(line.text) > _LONGEST_LINE), None):
        raise ValueError(f"line {long.number} has more than {_LONGEST_LINE:,} characters")
    lines = [
        line for line in lines if not line.text.lstrip().startswith(("#", "//")) or _is_commented_header(line)
    ]
    separator = max(_SEPARATORS, key=lambda separator: _fit(lines[:_SAMPLE], separator))
    rows = _rows(lines, separator)
    records = _by_headings(rows, separator)
    if records is None:
        records = _by_contents(rows)
    _mark_hexadecimal(records, separator)
    for number, fields in records:
        name_key = first_key(fields, NAME_KEYS)
        location = fields.get("location", "").lower()
        # Ghidra's imports and local variables share names with functions, but are not places in the image.
        is_variable = fields.get("type") in ("Parameter", "Local Var")
        if name_key and not is_variable and not location.startswith(("external", "stack[")):
            namespace = fields.get("namespace", "")
            group = "" if namespace == "Global" else namespace
            # reccmp gives the linker's name for a function beside its own.
            for name in dict.fromkeys(filter(None, (fields.get("symbol"), fields[name_key]))):
                yield entry_from_fields(name, group, f"{source}, line {number}", fields)


def _is_commented_header(line: _Line) -> bool:
    """Return whether a comment has only headings, such as `# name,rva`. They say what the numbers mean."""
    words = re.findall(r"\w+", line.text.lower())
    return _is_header(words) and all(word in (*NAME_KEYS, *PLACE_KEYS, "size", "type") for word in words)


def _rows(lines: list[_Line], separator: str) -> list[_Row]:
    """Split lines into cells. A cell in quotes may go on over several lines."""
    texts = [line.text.lstrip("#/ ") for line in lines]
    if separator == " ":
        return [_Row(line.number, _words(text)) for line, text in zip(lines, texts, strict=True)]
    # Ghidra and reccmp put a backslash before a separator or a quote in a cell.
    reader = csv.reader(texts, delimiter=separator, escapechar="\\", skipinitialspace=True)
    try:
        return [_Row(lines[reader.line_num - 1].number, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error:
        raise ValueError(f"a quote before line {lines[reader.line_num - 1].number} is never closed") from None


def _words(line: str) -> list[str]:
    """Split a line of a plain list. The words of a name such as `operator new` stay together."""
    words = [
        word.rstrip(":")
        for word in re.split(r"\s+=\s*|\s+|(?<!operator)(?<=\w)=", _TRAILING_COMMENT.sub("", line))
    ]
    words = list(filter(None, words))
    if not any(map(_number, words)):
        return re.split(r"\s{2,}", line.strip()) if "  " in line.strip() else words
    cells: list[str] = []
    for word in words:
        is_open = bool(cells) and (cells[-1].endswith("operator") or _has_open_bracket(cells[-1]))
        if is_open:
            cells[-1] += f" {word}"
        else:
            cells.append(word)
    return cells


def _has_open_bracket(name: str) -> bool:
    is_template = name.count("<") > name.count(">") and "operator" not in name
    return is_template or name.count("(") > name.count(")") or name.count("`") > name.count("'")


def _number(cell: str) -> int | None:
    """Return a cell's value if it were hexadecimal. A word such as `facade` is no number."""
    found = HEX.fullmatch(cell)
    if not found or not (is_address(cell) or found["digits"][0].isdigit()):
        return None
    return int(found["digits"], 16)


def _is_header(cells: list[str]) -> bool:
    keys = set(map(plain_key, cells))
    return bool(keys.intersection(NAME_KEYS) and keys.intersection(PLACE_KEYS))


def _fit(lines: list[_Line], separator: str) -> tuple[bool, int]:
    """Return how well a separator suits some lines: whether it shows headings, and in how many it shows an address."""
    rows = [row.cells for row in _rows(lines, separator)]
    with_address = sum(any(map(_number, cells)) and not all(map(_number, cells)) for cells in rows)
    # A title may have the words of headings, with spaces between them.
    return separator != " " and any(map(_is_header, rows)), with_address


def _by_headings(rows: list[_Row], separator: str) -> list[_Record] | None:
    """Return the rows below the headings of names and addresses, or None if there are no such headings."""
    for index, row in enumerate(islice(rows, _SAMPLE)):
        if _is_header(row.cells) and not any(map(_number, row.cells)):
            headings = list(map(plain_key, row.cells))
            below = rows[index + 1 :]
            # In a plain list an empty cell leaves no trace, so only headings that fit the rows can be followed.
            if separator == " " and below and len(below[0].cells) != len(headings):
                return None
            return [_Record(number, dict(zip(headings, cells, strict=False))) for number, cells in below]
    return None


def _by_contents(rows: list[_Row]) -> list[_Record]:
    """Return the rows of a table whose columns must be told from what they hold."""
    first = next((index for index, row in enumerate(rows) if any(map(_number, row.cells))), None)
    if first is None:
        raise ValueError("no line has a name and an address")
    # Headings that are only partly known may still say that the addresses are RVAs, or offsets.
    above = list(map(plain_key, rows[first - 1].cells)) if first else []
    rows = rows[first:]
    key = next((key for key in PLACE_KEYS if key in above), "address")
    column = above.index(key) if key in above and len(above) == len(rows[0].cells) else _address_column(rows)
    names = _name_column(rows, column)
    if names is None:
        if key in above:
            return []  # reccmp's files may give only types and sizes.
        raise ValueError("no line has a name and an address")
    records = []
    for number, cells in rows:
        if len(cells) == 2 and (_number(cells[0]) is None) != (_number(cells[1]) is None):
            # A list that is written by hand may have its pairs in both orders.
            name, address = sorted(cells, key=lambda cell: _number(cell) is not None)
            records.append(_Record(number, {"name": name, key: address}))
        elif len(cells) > max(column, names):
            records.append(_Record(number, {"name": cells[names], key: cells[column]}))
    return records


def _address_column(rows: list[_Row]) -> int:
    """Return the column of addresses. If two could be it, the table is refused."""
    counts: Counter[int] = Counter()
    together: defaultdict[tuple[int, ...], list[_Row]] = defaultdict(list)
    for row in rows:
        columns = tuple(n for n, cell in enumerate(row.cells) if (_number(cell) or 0) >= _LOWEST_ADDRESS)
        counts.update(columns)
        together[columns].append(row)
    if not counts:
        counts.update(n for row in rows for n, cell in enumerate(row.cells) if is_address(cell))
    if not counts:
        raise ValueError("no line has a name and an address")
    usual = max(together, key=lambda columns: len(together[columns]))
    if len(usual) > 1:
        row = together[usual][0]
        raise ValueError(
            f"it has no headings, and both {row.cells[usual[0]]} and {row.cells[usual[1]]} in line {row.number} "
            "could be the address"
        )
    return usual[0] if usual else counts.most_common(1)[0][0]


def _name_column(rows: list[_Row], address_column: int) -> int | None:
    """Return the column with the most different words, or the first of several."""
    words: defaultdict[int, set[str]] = defaultdict(set)
    for row in rows:
        for column, cell in enumerate(row.cells):
            if cell and column != address_column and _number(cell) is None:
                words[column].add(cell)

    def variety(column: int) -> int:
        return sum(not _KINDS.fullmatch(word) for word in words[column])

    best = max(sorted(words), key=variety, default=None)
    return best if best is not None and (variety(best) or len(rows[0].cells) == 2) else None


def _mark_hexadecimal(records: list[_Record], separator: str) -> None:
    """Put `0x` before the numbers that could be decimal, where the table shows that they are not."""
    keys = [first_key(fields, PLACE_KEYS) for _, fields in records]
    values = [fields[key] for (_, fields), key in zip(records, keys, strict=True) if key]
    hex_widths = {
        len(value) for value in values if re.fullmatch(r"0[0-9a-f]+|\d+[a-f][0-9a-f]*", value, re.I)
    }
    for (_, fields), key in zip(records, keys, strict=True):
        is_ida = {"function name", "segment", "start", "length"} <= fields.keys()
        is_reccmp = separator == "|" and key == "address"
        if key and fields[key].isdecimal() and (is_ida or is_reccmp or len(fields[key]) in hex_widths):
            fields[key] = f"0x{fields[key]}"
        if is_ida:
            fields["size"] = f"0x{fields['length']}"
