"""What is shown of captures themselves, whichever question they were taken for."""

import re
from collections.abc import Sequence

from twinrun.captures.capture import Capture
from twinrun.captures.faults import faults
from twinrun.captures.left_out import kept_digests, kept_result
from twinrun.diffing.results import event_digest
from twinrun.views.section import CaptionedImage, Section, ShellCommand, TableColumn, Text, TextTable
from twinrun.wording import count

MAX_PICTURES = 12
MAX_PICTURE_BYTES = 8 << 20
_PNG = b"\x89PNG\r\n\x1a\n"
_WHOLE_DESKTOP = "screenshots/failed-desktop.png"
"""Where a capture of format 1 has the picture that now goes in `private/`."""
_LAST_WORDS_BYTES = 600
_ESCAPE_SEQUENCES = re.compile(r"(\x1b(\[[0-?]*[ -/]*[@-~]|[ -/]*[0-~]))+")


def hashes(capture: Capture) -> str:
    """Return the start of the hashes of what is compared: the files, and then the events if they are an output."""
    events = event_digest(capture)
    if not events:
        return _file_hashes(capture)
    of_events = f"events {events.sha256[:10]}"
    return f"{_file_hashes(capture)}, {of_events}" if capture.outputs else of_events


def _file_hashes(capture: Capture) -> str:
    """Return the start of each output's hash or, where that would be long, of one hash of them all."""
    digests = list(kept_digests(capture).values())
    if len(digests) > 2 or capture.shapes:
        return f"{kept_result(capture)[:10]} ({count(len(digests), 'file')})"
    digits = 12 if len(digests) == 1 else 10
    return " ".join(digest[:digits] for digest in digests) or "(none)"


def last_words(capture: Capture) -> list[Text]:
    """Return the end of what a failed program wrote to standard error, and to its terminal if it had one.

    That may be private, so no page has it.
    """
    texts = []
    if capture.request.workload.terminal:
        # A cursor's move often stands for a space.
        lines = _ESCAPE_SEQUENCES.sub(" ", _end_of(capture, "stdout")).splitlines()
        if shown := "\n".join(line.strip() for line in lines if line.strip()):
            texts.append(Text(f"The last text on its terminal:\n{shown}", "faint", only="terminal"))
    if ending := _end_of(capture, "stderr").strip():
        texts.append(Text(f"Its standard error ends:\n{ending}", "faint", only="terminal"))
    return texts


def _end_of(capture: Capture, stream: str) -> str:
    """Return the end of a stream, whether or not it is an output."""
    for name in (f"private/{stream}", f"outputs/{stream}"):
        if not capture.file_problem(name):
            path = capture.file(name)
            with path.open("rb") as file:
                file.seek(max(path.stat().st_size - _LAST_WORDS_BYTES, 0))
                return file.read().decode(errors="replace")
    return ""


def screenshots(captures: Sequence[Capture]) -> Section:
    """Return each distinct picture once, with those of failed runs first."""
    failed_first = sorted(captures, key=lambda capture: not faults(capture, pins=False))
    seen: set[str] = set()
    figures: list[CaptionedImage] = []
    for capture in failed_first:
        for name, digest in capture.run.files.items():
            if not name.startswith("screenshots/") or name == _WHOLE_DESKTOP or digest["sha256"] in seen:
                continue
            seen.add(digest["sha256"])
            if len(figures) < MAX_PICTURES and digest["size"] <= MAX_PICTURE_BYTES:
                content = capture.file(name).read_bytes()
                if content.startswith(_PNG):
                    figures.append(CaptionedImage(f"{capture.folder.name}/{name}", content))
    left_out = len(seen) - len(figures)
    texts = [Text(f"{left_out:,} more are in the captures.")] if left_out else []
    return Section(texts, title="Screenshots", figures=figures)


def reproducing(
    commands: Sequence[ShellCommand], captures: Sequence[Capture], reference: Capture | None
) -> Section:
    """Return what a reader needs in order to take these runs again."""
    binaries = {capture.run.files_before.get("binary") or "unknown" for capture in captures}
    texts = [Text(f"The binary's SHA-256 is {digest}.") for digest in sorted(binaries)]
    if reference:
        texts.append(Text(f"The reference capture is {reference.folder.name}."))
    return Section(texts, title="To reproduce it", commands=commands)


def every_capture(captures: Sequence[Capture]) -> Section:
    columns = [
        TableColumn("capture", "code"),
        TableColumn("guest"),
        TableColumn("ending", "sentence"),
        TableColumn("outputs", "code"),
    ]
    rows = []
    for capture in captures:
        guest = f"{capture.request.guest} ({capture.run.system})"
        rows.append([capture.folder.name, guest, capture.run.ending.detail, hashes(capture)])
    return Section([TextTable(columns, rows)], title=f"Captures ({len(captures):,})", folded=True)
