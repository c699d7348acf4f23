"""Writes events as JSON Lines and as CSV. Both are made a column at a time, in constant memory."""

from collections.abc import Iterator

from twinrun.captures.events import CALLER_FUNCTION, HookReader, own_names
from twinrun.captures.log import Calls
from twinrun.captures.merged_calls import windows
from twinrun.errors import UsageError
from twinrun.exports.cells import APART, Spell, cells, csv_cell, json_cell

PINNED_RUN = "pinned_run"
LineForm = list[bytes | str]
"""The form of one hook's lines. Bytes stand for themselves, and a name for the cell of that column."""
_CALLS_AT_ONCE = 1 << 13


def names_of(reader: HookReader) -> list[str]:
    """Return the columns that one hook's events have."""
    return list(dict.fromkeys([*own_names(reader.log), *reader.names, CALLER_FUNCTION]))


def headings(chosen: list[HookReader]) -> list[str]:
    """Return the columns of one table of all these hooks."""
    fields = [name for reader in chosen for name in reader.names]
    own = [name for reader in chosen for name in own_names(reader.log)]
    return list(dict.fromkeys([*own, PINNED_RUN, *fields, CALLER_FUNCTION]))


def refuse_reserved_field(chosen: list[HookReader]) -> None:
    if any(PINNED_RUN in reader.names for reader in chosen):
        raise UsageError(
            f"A field is named {PINNED_RUN}, as is a column of every export.",
            "Leave its hook out with --hook.",
        )


def json_lines(
    chosen: list[HookReader], *, pinned: bool | None = None, limit: int | None = None
) -> Iterator[bytes]:
    """Yield a JSON object for each event, many lines at a time. Unless `pinned` is None, each line has it too."""
    return _lines(chosen, [_json_form(reader, pinned) for reader in chosen], json_cell, limit)


def _json_form(reader: HookReader, pinned: bool | None) -> LineForm:
    form: LineForm = []
    for name in names_of(reader):
        form += [b", " if form else b"{", json_cell(name), b": ", name]
    if pinned is not None:
        form += [b", ", json_cell(PINNED_RUN), b": ", json_cell(pinned)]
    return [*form, b"}\n"]


def csv_lines(chosen: list[HookReader], *, pinned: bool) -> Iterator[bytes]:
    """Yield the headings, and then a row for each event, many at a time."""
    columns = headings(chosen)
    yield b",".join(map(csv_cell, columns)) + b"\r\n"
    yield from _lines(chosen, [_csv_form(reader, columns, pinned) for reader in chosen], csv_cell, None)


def _csv_form(reader: HookReader, columns: list[str], pinned: bool) -> LineForm:
    """Return the form of one hook's lines. A column that this hook lacks stays empty."""
    own = names_of(reader)
    form: LineForm = []
    for position, name in enumerate(columns):
        if position > 0:
            form.append(b",")
        if name == PINNED_RUN:
            form.append(csv_cell(pinned))
        elif name in own:
            form.append(name)
    return [*form, b"\r\n"]


def _lines(
    chosen: list[HookReader], forms: list[LineForm], spell: Spell, limit: int | None
) -> Iterator[bytes]:
    """Yield the lines of up to `limit` events in call order, each in the form of its hook."""
    remaining = sum(reader.hook.entries.count for reader in chosen) if limit is None else limit
    if not remaining:
        return
    for window in windows([reader.hook for reader in chosen], min(remaining, _CALLS_AT_ONCE)):
        if len(window.parts) > 1 or len(window) > remaining:
            # Each hook's lines are made together, and then taken apart to be put in order or cut off.
            text = b"".join(
                _filled([*forms[at], APART], chosen[at], calls, spell) for at, calls in window.parts
            )
            lines = text.split(APART)
            yield b"".join(map(lines.__getitem__, window.order[:remaining].tolist()))
        else:
            ((at, calls),) = window.parts
            yield _filled(forms[at], chosen[at], calls, spell)
        remaining -= len(window)
        if remaining <= 0:
            return


def _filled(form: LineForm, reader: HookReader, calls: Calls, spell: Spell) -> bytes:
    """Return the form filled in once for each call. Whole columns are laid out by slices, so no line costs a step."""
    # A line is fixed text, a cell that varies, fixed text, and so on. A column with one value counts as fixed text.
    fixed, varying = [b""], []
    for piece in form:
        if isinstance(piece, bytes):
            fixed[-1] += piece
            continue
        column = reader.column(calls, piece)
        if isinstance(column.values, list) and len(column.values) == 1 and not column.gaps:
            fixed[-1] += spell(column.values[0])
        else:
            varying.append(cells(column, spell))
            fixed.append(b"")
    opening, *after_cells = fixed
    # One line's pieces are a place for each cell and the text after it. The last also opens the next line.
    line = []
    for text in after_cells:
        line += [b"", text]
    line[-1] += opening
    pieces = [opening, *line * len(calls.entries)]
    pieces[-1] = after_cells[-1]
    for position, column_cells in enumerate(varying):
        pieces[1 + 2 * position :: len(line)] = column_cells
    return b"".join(pieces)
