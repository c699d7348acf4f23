"""Tells which column of a table has the names and which the addresses, by its headings or by what it holds."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from twinrun.probe.places.address_entries import PLACE_KEYS, is_address
from twinrun.probe.places.address_rows import (
    PLAIN_LIST,
    SAMPLE,
    Row,
    Table,
    has_number,
    heading_words,
    is_header,
    key_of,
    number_in,
)

IDA_HEADINGS = ("function name", "segment", "start", "length")
_IDA_ROW = re.compile(r"[^\t]+\t[.\w]+\t([0-9A-F]{8}){1,2}\t[0-9A-F]{8}(\t[0-9A-F]*){2}(\t[.A-Z=])+\t*")
_LOWEST_ADDRESS = 0x1000
"""Where a table without headings has several columns of numbers, those with smaller numbers have sizes."""
_KINDS = re.compile(
    r".?|\.\w+|[0-9a-f]{4}:[0-9a-f]+|__(cdecl|stdcall|thiscall|fastcall)|(void|bool|char|int|float|double)\**"
    r"|func|function|global|data|label|library|stub|string|vtable",
    re.I,
)
"""Words that say what or where a symbol is, and so are unlikely to be its name."""
_NOT_NAMES = {"type", "text", "comment", "note", "notes", "description"}
"""A column whose heading has one of these words holds no names."""
_NOT_PLAIN_ADDRESSES = {"rva", "rvas", "relative", "offset", "offsets", "decimal"}
_NO_ENTRY = "no line has a name and an address"


class Record(NamedTuple):
    """One row, by the headings of its columns."""

    number: int
    fields: dict[str, str]
    doubt: str = ""
    """Why the row's address cannot be trusted, in words that follow its name."""


def records_of(table: Table) -> list[Record]:
    rows = table.rows
    if rows and table.separator == "\t" and _IDA_ROW.fullmatch("\t".join(rows[0].cells)):
        return [Record(number, dict(zip(IDA_HEADINGS, cells, strict=False))) for number, cells in rows]
    first = next((index for index, row in enumerate(rows[:SAMPLE]) if is_header(row.cells)), None)
    if first is None:
        return _by_contents(table)
    # In a plain list an empty cell leaves no trace, so only headings that fit the rows can be followed.
    if table.separator == PLAIN_LIST and len({len(row.cells) for row in rows[first : first + 2]}) > 1:
        return _by_contents(table)
    return list(_by_headings(rows[first:], table.separator))


def _by_headings(rows: list[Row], separator: str) -> Iterator[Record]:
    """Yield each row by the headings that are last above it. The first row has headings."""
    keys: list[str] = []
    for number, cells in rows:
        if is_header(cells):
            keys = list(map(key_of, cells))
            place_key = next(key for key in PLACE_KEYS if key in keys)
            if keys.count(place_key) > 1:
                raise ValueError(f"line {number} has two headings that mean {place_key}")
            continue
        record = Record(number, dict(zip(keys, cells, strict=False)))
        if len(cells) > len(keys) or (separator == PLAIN_LIST and len(cells) < len(keys)):
            address = next((record.fields[key] for key in PLACE_KEYS if record.fields.get(key)), "")
            record = record._replace(doubt=_doubt_of_uneven_row(cells, address))
        yield record


def _doubt_of_uneven_row(cells: list[str], address: str) -> str:
    """Return a doubt if a row's cells may have slipped, so that a size stands where the address should."""
    value = number_in(address)
    greatest = max(
        (cell for cell in cells if cell[:1].isdigit()), key=lambda cell: number_in(cell) or 0, default=""
    )
    if value is None or value >= (number_in(greatest) or 0):
        return ""
    return f"could be {address} or {greatest}, since its line has other columns than the rest"


def _by_contents(table: Table) -> list[Record]:
    """Return the rows of a table whose columns must be told from what they hold."""
    numbered = [row for row in table.rows if has_number(row.cells)]
    if not numbered:
        raise ValueError(_NO_ENTRY)
    # A title may have a number too, such as a year or a version.
    first = next((row for row in numbered if any(map(is_address, row.cells))), numbered[0])
    rows = [row for row in table.rows if row.number >= numbered[0].number]
    # Headings that are only partly known may still say that the addresses are RVAs, or offsets.
    above = [row.cells for row in table.rows if row.number < first.number and not has_number(row.cells)]
    headings = above[-1] if above else []
    keys = list(map(key_of, headings))
    if len(headings) != len(first.cells):
        keys = keys if is_header(headings) else []
        headings = []
    known_key = next((key for key in PLACE_KEYS if key in keys), None)
    number_columns = [_number_columns(row) for row in rows]
    usual = Counter(filter(None, number_columns)).most_common(1)[0][0]
    if known_key and headings:
        column = keys.index(known_key)
    else:
        column = _address_column(
            [row for row, columns in zip(rows, number_columns, strict=True) if columns == usual], usual
        )
    not_names = {index for index, heading in enumerate(headings) if heading_words(heading) & _NOT_NAMES}
    names = _name_column(rows, not_names | {column})
    if names is None:
        if known_key:
            return []  # reccmp's files may give only types and sizes.
        raise ValueError(_NO_ENTRY)

    key = known_key or "address"
    doubt = "" if known_key else _doubt_of_title(table, first.number)
    records = []
    for (number, cells), columns in zip(rows, number_columns, strict=True):
        if len(cells) == 2 and len(columns) == 1:
            # A list that is written by hand may have its pairs in both orders.
            records.append(Record(number, {"name": cells[1 - columns[0]], key: cells[columns[0]]}, doubt))
        elif len(cells) > max(column, names) and not cells[names][:1].isdigit():
            uneven = "" if columns == usual else _doubt_of_uneven_row(cells, cells[column])
            records.append(Record(number, {"name": cells[names], key: cells[column]}, doubt or uneven))
    return records


def _doubt_of_title(table: Table, first_line: int) -> str:
    """Return a doubt if a title or a comment above the first address says that the numbers are something else."""
    above = [(line.number, line.text) for line in table.comments if line.number < first_line]
    above += [(row.number, " ".join(row.cells)) for row in table.rows if row.number < first_line]
    for number, text in above:
        if words := heading_words(text) & _NOT_PLAIN_ADDRESSES:
            return f'has no heading that twinrun knows, and line {number} has the word "{min(words)}"'
    return ""


def _number_columns(row: Row) -> tuple[int, ...]:
    return tuple(index for index, cell in enumerate(row.cells) if number_in(cell) is not None)


def _address_column(rows: list[Row], columns: tuple[int, ...]) -> int:
    """Return the one of these columns of numbers that has the addresses. If two could be it, the table is refused."""
    large = [
        column
        for column in columns
        if 2 * sum((number_in(row.cells[column]) or 0) >= _LOWEST_ADDRESS for row in rows) > len(rows)
    ]
    candidates = large or columns
    if len(candidates) > 1:
        number, cells = rows[0]
        raise ValueError(
            f"it has no headings, and both {cells[candidates[0]]} and {cells[candidates[1]]} in line {number} "
            "could be the address"
        )
    return candidates[0]


def _name_column(rows: list[Row], other_columns: set[int]) -> int | None:
    """Return the column with the most different words, or the first of several."""
    words: defaultdict[int, set[str]] = defaultdict(set)
    for row in rows:
        for column, cell in enumerate(row.cells):
            if cell and column not in other_columns and number_in(cell) is None:
                words[column].add(cell)

    def variety(column: int) -> int:
        return sum(not _KINDS.fullmatch(word) for word in words[column])

    best = max(sorted(words), key=variety, default=None)
    return best if best is not None and (variety(best) or len(rows[0].cells) == 2) else None
