"""Events as JSON Lines and CSV. Both are made a column at a time, in constant memory."""

from collections.abc import Iterator

from twinrun.captures.events import OWN, HookReader
from twinrun.captures.log import Calls
from twinrun.captures.merged_calls import windows
from twinrun.errors import UsageError
from twinrun.exports.cells import APART, Spell, cells, csv_cell, json_cell

PINNED_RUN = "pinned_run"
Form = list[bytes | str]
"""A line: bytes stand for themselves, and a name for that column's cell."""
_CALLS_AT_ONCE = 1 << 13


def names_of(reader: HookReader) -> list[str]:
    return list(dict.fromkeys([*OWN, *reader.names]))


def refuse_reserved_field(chosen: list[HookReader]) -> None:
    if any(PINNED_RUN in reader.names for reader in chosen):
        raise UsageError(
            f"A field is named {PINNED_RUN}, as is a column of every export.",
            "Leave its hook out with --hook.",
        )


def headings(chosen: list[HookReader]) -> list[str]:
    """Return the columns of one table of all these hooks."""
    fields = [name for reader in chosen for name in reader.names]
    return list(dict.fromkeys([*OWN, PINNED_RUN, *fields]))


def _filled(form: Form, reader: HookReader, calls: Calls, spell: Spell) -> bytes:
    """The form once for each call. The pieces are laid out by slices, so no line costs a step of Python."""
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
    first, *following = fixed
    line = [each for text in following for each in (b"", text)]
    line[-1] += first
    pieces = [first, *line * len(calls.entries)]
    pieces[-1] = following[-1]
    for at, each in enumerate(varying):
        pieces[1 + 2 * at :: len(line)] = each
    return b"".join(pieces)


def _lines(chosen: list[HookReader], forms: list[Form], spell: Spell, limit: int | None) -> Iterator[bytes]:
    """Whole lines, many at a time."""
    left = sum(each.hook.entries.count for each in chosen) if limit is None else limit
    for window in windows([each.hook for each in chosen], min(left, _CALLS_AT_ONCE)) if left else ():
        ending = [APART] * (len(window.parts) > 1 or len(window) > left)
        text = b"".join(_filled(forms[at] + ending, chosen[at], calls, spell) for at, calls in window.parts)
        yield b"".join(map(text.split(APART).__getitem__, window.order[:left].tolist())) if ending else text
        if (left := left - len(window)) <= 0:
            return


def json_lines(
    chosen: list[HookReader], *, pinned: bool | None = None, limit: int | None = None
) -> Iterator[bytes]:
    """With `pinned`, each line says whether the run was."""
    ending = b"}\n" if pinned is None else b', "%b": %b}\n' % (PINNED_RUN.encode(), json_cell(pinned))

    def form(reader: HookReader) -> Form:
        pieces = [each for name in names_of(reader) for each in (b", ", json_cell(name), b": ", name)]
        return [b"{", *pieces[1:], ending]

    return _lines(chosen, list(map(form, chosen)), json_cell, limit)


def csv_lines(chosen: list[HookReader], *, pinned: bool) -> Iterator[bytes]:
    columns = headings(chosen)

    def form(reader: HookReader) -> Form:
        own = {name: name for name in names_of(reader)} | {PINNED_RUN: csv_cell(pinned)}
        return [*[each for name in columns for each in (b",", own.get(name, b""))][1:], b"\r\n"]

    yield b",".join(map(csv_cell, columns)) + b"\r\n"
    yield from _lines(chosen, list(map(form, chosen)), csv_cell, None)
