"""An engine's trace: JSON Lines in which each line is one call of one of the capture's hooks."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any, NoReturn

import msgspec
import numpy as np

from twinrun.arrays import Indices
from twinrun.errors import UsageError, suggest

MAX_BYTES = 2 << 30
NOT_GIVEN = object()
"""What a column has for a line that leaves its field out."""
NO_SITE = -1
SITE = "site"
_OF_THE_RUN = ("seq", "thread", "process", "tick", "caller_function", "pinned_run", "observed", "pinned")
"""These keys of `show --jsonl` describe the recording, and not what the program did."""
_BYTES_AT_ONCE = 1 << 20
_SHAPE = 'Write one object on each line, such as {"hook": "draw", "bound": 6}.'

Line = dict[str, Any]


class Trace:
    """The lines of a trace as columns. A line is known by its index, and a hook by its position in `hook_names`."""

    def __init__(self, name: str, fields: Mapping[str, Sequence[str]]) -> None:
        """`fields` has the keys that a line of each hook may have."""
        self.name = name
        self.hook_names = list(fields)
        self._known_fields = fields
        self._hook_numbers = {hook: number for number, hook in enumerate(fields)}
        self._counts = [0] * len(fields)
        self._site_numbers: dict[object, int] = {None: NO_SITE}
        self._parts = [np.zeros((4, 0), np.int64)]
        self.columns: list[dict[str, list[Any]]] = [{} for _ in fields]
        """For each hook, the values of each field that any of its lines has."""
        self.is_cut = False
        """Whether the file stops in the middle of a line."""
        self.finish()

    def finish(self) -> None:
        """Join what has been added, so that it can be read."""
        self.hooks: Indices
        self.rows: Indices
        """Each line's position among those of its hook."""
        self.sites: Indices
        self.numbers: Indices
        """Each line's number in the file."""
        self._parts = [np.concatenate(self._parts, axis=1)]
        self.hooks, self.rows, self.sites, self.numbers = self._parts[0]
        self.site_names = [str(site) for site in self._site_numbers if site is not None]

    def add(self, lines: list[Line], numbers: Indices, ignored: Iterable[str] = ()) -> None:
        """Add some lines. A key that is `ignored` is dropped, unless the line's hook has such a field."""
        try:
            hooks = np.fromiter(map(self._hook_numbers.__getitem__, map(itemgetter("hook"), lines)), np.int64)
        except (KeyError, TypeError):
            self._refuse_hook(lines, numbers)
        rows, sites = np.zeros(len(lines), np.int64), np.full(len(lines), NO_SITE)
        for hook in np.flatnonzero(np.bincount(hooks)).tolist():
            is_own = hooks == hook
            own, done = list(compress(lines, is_own.tobytes())), self._counts[hook]
            self._counts[hook] += len(own)
            rows[is_own] = np.arange(done, done + len(own))
            known = self._known_fields[self.hook_names[hook]]
            keys = set[str]().union(*own)
            if unknown := keys.difference(known, ignored, ("hook", SITE)):
                self._refuse_field(hook, min(unknown), own, numbers[is_own])
            if SITE in keys and SITE not in known:
                sites[is_own] = self._numbered_sites(own, numbers[is_own])
            columns = self.columns[hook]
            for name in known:
                if name in keys and name not in columns:
                    columns[name] = [NOT_GIVEN] * done
                if name in columns:
                    columns[name] += map(dict.get, own, repeat(name), repeat(NOT_GIVEN))
        self._parts.append(np.array([hooks, rows, sites, numbers]))

    def traced_hooks(self) -> list[int]:
        """Return the hooks that have a line."""
        return [hook for hook, lines in enumerate(self._counts) if lines]

    def fields_at(self, line: int) -> dict[str, Any]:
        """Return the fields that one line gives."""
        row = self.rows[line]
        columns = self.columns[self.hooks[line]].items()
        return {name: column[row] for name, column in columns if column[row] is not NOT_GIVEN}

    def site_at(self, line: int) -> str | None:
        return None if self.sites[line] == NO_SITE else self.site_names[self.sites[line]]

    def _numbered_sites(self, lines: list[Line], numbers: Indices) -> Indices:
        sites = list(map(dict.get, lines, repeat(SITE)))
        if not set(map(type, sites)) <= {str, int, type(None)}:
            wrong = next(at for at, site in enumerate(sites) if type(site) not in (str, int, type(None)))
            raise UsageError(
                f"{self.name}:{numbers[wrong]}: `site` is neither text nor a whole number.",
                'Name the place in your engine, as in "site": "combat.cpp:12".',
            )
        for site in dict.fromkeys(sites):
            self._site_numbers.setdefault(site, len(self._site_numbers) - 1)
        return np.fromiter(map(self._site_numbers.__getitem__, sites), np.int64, len(sites))

    def _refuse_hook(self, lines: list[Line], numbers: Indices) -> NoReturn:
        number, line = next(
            (number, line)
            for number, line in zip(numbers, lines, strict=True)
            if not isinstance(line, Mapping) or line.get("hook") not in self.hook_names
        )
        if not isinstance(line, Mapping) or "hook" not in line:
            raise UsageError(f"{self.name}:{number}: the line is not an object with the key `hook`.", _SHAPE)
        raise UsageError(
            f"{self.name}:{number}: the capture has no hook {str(line['hook'])[:80]!r}.",
            suggest(line["hook"], self.hook_names),
        )

    def _refuse_field(self, hook: int, key: str, lines: list[Line], numbers: Indices) -> NoReturn:
        number = next(number for number, line in zip(numbers, lines, strict=True) if key in line)
        name = self.hook_names[hook]
        raise UsageError(
            f"{self.name}:{number}: {name} has no field {key[:80]!r}.",
            suggest(key, [*self._known_fields[name], SITE]),
        )


def read_trace(file: Path, fields: Mapping[str, Sequence[str]]) -> Trace:
    """Read a trace. A hook or a field that is not among `fields` is refused, so that no misspelling can agree."""
    compared = {
        hook: [name for name in names if name not in ("observed", "pinned")] for hook, names in fields.items()
    }
    trace = Trace(str(file), compared)
    try:
        if file.stat().st_size > MAX_BYTES:
            raise UsageError(
                f"The trace {file} is over {MAX_BYTES >> 30} GiB.", "Trace fewer hooks or turns."
            )
        with file.open("rb") as stream:
            first = 1
            while texts := stream.readlines(_BYTES_AT_ONCE):
                if first == 1:
                    texts[0] = texts[0].removeprefix(b"\xef\xbb\xbf")
                trace.add(*_decoded(trace, texts, first), ignored=_OF_THE_RUN)
                first += len(texts)
    except OSError as error:
        raise UsageError(
            f"Cannot read the trace {file}: {error.strerror}.", "Name an existing file."
        ) from None
    trace.finish()
    return trace


def _decoded(trace: Trace, texts: list[bytes], first: int) -> tuple[list[Line], Indices]:
    """Return the lines that are not blank, with their numbers."""
    try:
        return list(map(msgspec.json.Decoder().decode, texts)), np.arange(first, first + len(texts))
    except (msgspec.MsgspecError, ValueError, RecursionError):
        pass  # Python's own reader also takes NaN, and this time each line is known by its number.
    lines, numbers = [], []
    for number, text in enumerate(texts, first):
        if not text.strip():
            continue
        try:
            lines.append(json.loads(text.decode()))
            numbers.append(number)
        except (ValueError, RecursionError):
            if text.endswith(b"\n") or not text.startswith(b"{"):
                raise UsageError(f"{trace.name}:{number}: the line is not JSON in UTF-8.", _SHAPE) from None
            trace.is_cut = True
    return lines, np.array(numbers, np.int64)


def trace_of(hook: str, calls: Iterable[Mapping[str, Any]], fields: Mapping[str, Sequence[str]]) -> Trace:
    """Return the trace whose lines are these calls of one hook, numbered from 0."""
    trace = Trace("your calls", fields)
    lines: list[Line] = [{**call, "hook": hook} for call in calls]
    trace.add(lines, np.arange(len(lines)))
    trace.finish()
    return trace
