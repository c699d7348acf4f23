"""A capture, written for other programs."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal

import msgspec

from twinrun.captures.capture import Capture
from twinrun.captures.events import readers
from twinrun.captures.faults import faults
from twinrun.captures.log import EventLog
from twinrun.captures.opening import Source, opened
from twinrun.captures.output_file import STANDARD_OUTPUT, output_file
from twinrun.errors import UsageError
from twinrun.exports import rows
from twinrun.exports.origin import origin
from twinrun.exports.show import check_commands
from twinrun.structures.walk_settings import settings_text

if TYPE_CHECKING:
    from twinrun.compare.counter import CounterCheck

Format = Literal["json", "ai-seed", "jsonl", "csv", "parquet"]
_SUFFIXES: dict[str, Format] = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".parquet": "parquet"}


@dataclass(frozen=True)
class ExportResult:
    capture: Capture
    format: str
    counter: "CounterCheck | None"
    """Only where the export holds the commands."""

    @property
    def notes(self) -> list[str]:
        """What the reader of the export should be told."""
        return [
            *["This run was pinned."] * (self.capture.arm == "pin"),
            *filter(None, [settings_text(self.capture)] * (self.format != "ai-seed")),
            *(f"inconclusive: {fault}" for fault in faults(self.capture)),
            *([str(self.counter)] if self.counter else []),
        ]

    @property
    def exit_status(self) -> int:
        return 3 if faults(self.capture) else self.counter.exit_status if self.counter else 0


def export_document(capture: Source, *, layouts: Path | str | None = None) -> dict[str, Any]:
    """What the JSON export holds."""
    return _document(opened(capture, layouts, verified=True))


def _document(run: Capture) -> dict[str, Any]:
    from twinrun.exports.document import document  # Its schemas are slow to import, and events need none.

    return document(run)


def export(
    capture: Source,
    to: Path | str | BinaryIO,
    *,
    format: Format | None = None,
    template: Path | str | None = None,
    hooks: Iterable[str] | None = None,
    layouts: Path | str | None = None,
    force: bool = False,
) -> ExportResult:
    """Write the capture to a file or a stream, by default in the format that the file's suffix names, or else `json`.

    Only with `force` is a file replaced that is not an unchanged earlier export.
    """
    run = opened(capture, layouts, verified=True)
    if template and format:
        raise UsageError("A template is a format of its own.", "Give --template or --format.")
    suffix = Path(to).suffix.lower() if isinstance(to, Path | str) else ""
    kind = "template" if template else format or _SUFFIXES.get(suffix, "json")
    if hooks and kind not in _SUFFIXES.values():
        raise UsageError("--hook chooses among events.", "Use it with --format jsonl, csv or parquet.")

    in_file = isinstance(to, Path | str) and Path(to) != STANDARD_OUTPUT

    def write(file: BinaryIO) -> None:
        if kind == "parquet":
            from twinrun.exports.parquet import write_parquet

            write_parquet(file, readers(EventLog(run), hooks), origin(run))
        elif template:
            from twinrun.exports.template import render

            file.write(render(Path(template), _document(run)).encode(errors="backslashreplace"))
        else:
            file.writelines(_lines(run, kind, hooks, in_file=in_file))

    if isinstance(to, Path | str):
        with output_file(Path(to), "export", force=force) as file:
            write(file)
    else:
        write(to)
    return ExportResult(run, kind, check_commands(run) if kind in ("json", "template") else None)


def _lines(run: Capture, kind: str, hooks: Iterable[str] | None, *, in_file: bool) -> Iterable[bytes]:
    pinned = run.arm == "pin"
    if kind == "json":
        # Asked to indent, the standard library leaves its C encoder for one in Python.
        return [msgspec.json.format(json.dumps(_document(run)).encode(), indent=1), b"\n"]
    if kind == "ai-seed":
        from twinrun.exports.seeds import DECLARE, read_seeds, seed_list

        if not (seeds := read_seeds(run)):
            fix = (
                DECLARE
                if run.calls and seeds is None
                else "Export a logged or pinned run whose seed hook fired."
            )
            raise UsageError(f"{run.folder} has no seeds to list.", fix)
        # On standard output the line stands alone, so that a shell can splice it into a command.
        return [
            f"--ai-seed {seed_list(seeds)}\n".encode(),
            b"# This run was pinned.\n" * (pinned and in_file),
        ]
    chosen = readers(EventLog(run), hooks)
    if kind not in ("csv", "jsonl"):
        raise UsageError(f"There is no format {kind!r}.", "Use json, ai-seed, jsonl, csv or parquet.")
    rows.headings(chosen)
    return (rows.csv_lines if kind == "csv" else rows.json_lines)(chosen, pinned=pinned)
