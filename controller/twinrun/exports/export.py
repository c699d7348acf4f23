"""Writes a capture for another program, in the format that the user chose."""

import json
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from twinrun.captures.capture import Capture
from twinrun.captures.events import readers
from twinrun.captures.faults import faults
from twinrun.captures.log import EventLog
from twinrun.captures.opening import CaptureOrPath, opened
from twinrun.captures.output_file import STANDARD_OUTPUT, output_file
from twinrun.errors import UsageError
from twinrun.exports import rows
from twinrun.exports.document import added_by_games, origin
from twinrun.plugins import Addition, Exporter, games
from twinrun.structures.walk_settings import settings_text

_EVENT_FORMATS = ("jsonl", "csv", "parquet")
_OWN_FORMATS = ("json", *_EVENT_FORMATS)
_SUFFIXES = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".parquet": "parquet"}


@dataclass(frozen=True)
class ExportResult:
    capture: Capture
    format: str
    from_games: Addition
    """What the games added to the JSON that was written, or that a template read. It is empty for other formats."""

    @property
    def notes(self) -> list[str]:
        """What the reader of the export should be told."""
        notes = []
        if self.capture.arm == "pin":
            notes.append("This run was pinned.")
        walks = settings_text(self.capture)
        if walks and self.format in (*_OWN_FORMATS, "template"):
            notes.append(walks)
        notes += [f"inconclusive: {fault}" for fault in faults(self.capture)]
        return [*notes, *self.from_games.notes]

    @property
    def exit_status(self) -> int:
        return 3 if faults(self.capture) else self.from_games.exit_status


def export_document(capture: CaptureOrPath, *, layouts: Path | str | None = None) -> dict[str, Any]:
    """Return what the JSON export holds."""
    run = opened(capture, layouts, verified=True)
    return added_by_games(run).added_to(origin(run))


def export(
    capture: CaptureOrPath,
    to: Path | str | BinaryIO,
    *,
    format: str | None = None,
    template: Path | str | None = None,
    hooks: Iterable[str] | None = None,
    layouts: Path | str | None = None,
    force: bool = False,
) -> ExportResult:
    """Write the capture to a file or a stream, by default in the format that the file's suffix names, or else `json`.

    Only with `force` is a file replaced that is not an unchanged earlier export.
    """
    run = opened(capture, layouts, verified=True)
    path = Path(to) if isinstance(to, Path | str) else None
    format = _chosen_format(format, template, path)
    if hooks and format not in _EVENT_FORMATS:
        raise UsageError("--hook chooses among events.", "Use it with --format jsonl, csv or parquet.")
    from_games = Addition()
    with _destination(to, force=force) as file:
        if format in _EVENT_FORMATS:
            _write_events(file, run, format, hooks)
        elif format == "json" or template:
            from_games = added_by_games(run)
            _write_document(file, from_games.added_to(origin(run)), template)
        else:
            text = _formats_of_games()[format](run, to_file=path not in (None, STANDARD_OUTPUT))
            file.write(text.encode())
    return ExportResult(run, format, from_games)


def format_names() -> list[str]:
    """Return every value that `format` may have."""
    return [*_OWN_FORMATS, *_formats_of_games()]


def _formats_of_games() -> dict[str, Exporter]:
    """Return the games' formats by name. Where two share a name, the first game has it."""
    formats: dict[str, Exporter] = {}
    for game in games():
        for name, exporter in game.export_formats().items():
            formats.setdefault(name, exporter)
    return formats


def _chosen_format(format: str | None, template: Path | str | None, path: Path | None) -> str:
    if template and format:
        raise UsageError("A template is a format of its own.", "Give --template or --format.")
    if template:
        return "template"
    if not format:
        return _SUFFIXES.get(path.suffix.lower(), "json") if path else "json"
    if format not in _OWN_FORMATS and format not in _formats_of_games():
        raise UsageError(f"There is no format {format!r}.", f"Use one of {', '.join(format_names())}.")
    return format


def _destination(to: Path | str | BinaryIO, *, force: bool) -> AbstractContextManager[BinaryIO]:
    """Open a file to be replaced as a whole. A stream is left open for its owner."""
    if isinstance(to, Path | str):
        return output_file(Path(to), "export", force=force)
    return nullcontext(to)


def _write_document(file: BinaryIO, document: dict[str, Any], template: Path | str | None) -> None:
    if template:
        from twinrun.exports.template import render  # Jinja2 is slow to import.

        file.write(render(Path(template), document).encode(errors="backslashreplace"))
    else:
        # Asked to indent, the standard library leaves its C encoder for one in Python.
        file.writelines([msgspec.json.format(json.dumps(document).encode(), indent=1), b"\n"])


def _write_events(file: BinaryIO, run: Capture, format: str, hooks: Iterable[str] | None) -> None:
    chosen = readers(EventLog(run), hooks)
    rows.refuse_reserved_field(chosen)
    if format == "parquet":
        from twinrun.exports.parquet import write_parquet  # pyarrow is an optional extra.

        write_parquet(file, chosen, origin(run))
    elif format == "csv":
        file.writelines(rows.csv_lines(chosen, pinned=run.arm == "pin"))
    else:
        file.writelines(rows.json_lines(chosen, pinned=run.arm == "pin"))
