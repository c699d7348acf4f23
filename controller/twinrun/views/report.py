"""Turns a stored finding into a page, Markdown or JUnit XML."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import msgspec

from twinrun.captures.capture import MANIFEST, Capture, open_capture
from twinrun.captures.output_file import write_output
from twinrun.captures.store import DEFAULT
from twinrun.captures.verify import changes_to
from twinrun.errors import UsageError, suggest
from twinrun.generators.ledger import has_ledger, ledger
from twinrun.verdicts.findings import FindingFile, newest, newest_with, open_finding
from twinrun.verdicts.recheck import Recheck
from twinrun.views import ledger as ledger_view
from twinrun.views.captures import every_capture, reproducing, screenshots
from twinrun.views.document import Report
from twinrun.views.finding_view import FindingView
from twinrun.views.predictions import predictions_section
from twinrun.views.section import Section, Text, sections_for
from twinrun.wording import count

ReportFormat = Literal["html", "markdown", "junit"]
"""Each is rendered by the module of its name."""
SUFFIXES: dict[ReportFormat, str] = {"html": ".html", "markdown": ".md", "junit": ".xml"}
_SLIPS = (msgspec.ValidationError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError)
"""What a damaged finding raises, and so does a bug in presenting a sound one."""


@dataclass(frozen=True)
class ReportResult:
    finding: Path
    format: ReportFormat
    verdict: str
    warning: str
    text: str

    def write(self, path: Path | str | None = None, *, force: bool = False) -> Path:
        """Write the report, by default beside the finding, and return where.

        Only with `force` is a file replaced that is not an unchanged earlier report.
        """
        target = Path(path) if path else self.finding.with_suffix(SUFFIXES[self.format])
        write_output(target, self.text.encode(), "report", force=force, make_folders=True)
        return target


def report(
    finding: Path | str | None = None, *, format: ReportFormat = "html", captures: Path | str = DEFAULT
) -> ReportResult:
    """Render a stored finding.

    `finding` is its file, one of its captures, or a store. Without it, the newest finding in `captures` is taken.
    """
    if format not in SUFFIXES:
        raise UsageError(f"There is no report format {format!r}.", suggest(format, list(SUFFIXES)))
    path = Path(finding or captures)
    if (path / MANIFEST).exists():
        path = newest_with(path)
    elif path.is_dir() or not finding:
        path = newest(path)
    stored = open_finding(path)
    try:
        document = _document(stored)
        text = import_module(f"twinrun.views.{format}").render(document)
    except _SLIPS as error:
        raise stored.blame(error) from None
    return ReportResult(stored.path, format, document.verdict, document.warning, text)


def format_for(output: Path | None) -> ReportFormat:
    """Return the format that a file's ending implies, or else html."""
    for name, suffix in SUFFIXES.items():
        if output and output.suffix.lower() == suffix:
            return name
    return "html"


def _document(stored: FindingFile) -> Report:
    """Make the report of a stored finding, after correcting what its captures refute."""
    view: FindingView[Any, Any] = import_module(f"twinrun.views.{stored.kind}").VIEW
    as_stored, about = stored.decode(view.finding_type), stored.about
    folders = list(dict.fromkeys(map(stored.folder, as_stored.named_captures())))
    captures = _whole_captures(folders)
    recheck = Recheck(as_stored, captures, all_there=len(captures) == len(folders))
    # A capture's own statements may be unreadable, as when a withheld value was part of them.
    with contextlib.suppress(UsageError):
        view.recheck(recheck)
    finding = recheck.finding

    reference = None
    if vouched_for := view.reference(finding):
        reference = next(iter(recheck.find([vouched_for])), None)
    sections = [
        predictions_section(finding.predictions, captures),
        *view.sections(finding, captures, "page"),
        *_ledger_sections([reference, *captures] if reference else captures),
        screenshots(captures),
        reproducing(view.commands(about, reference), captures, reference),
        every_capture(captures),
    ]
    return Report(
        title=f"{stored.kind.capitalize()} of {about.probe.name}",
        description=about.probe.description,
        verdict=finding.verdict,
        verdict_status=view.verdict_status(finding),
        reason=finding.reason,
        limits=list(dict.fromkeys(view.limits(finding, "page"))),
        next_step=finding.next_step,
        predictions=finding.predictions,
        warning=_warning(stored, recheck.corrections, named=len(folders), whole=len(captures)),
        sections=sections_for("page", sections),
        footer=f"twinrun {about.twinrun}, {about.time}. From {stored.path.name}",
        cases=view.cases(finding),
    )


def _whole_captures(folders: Sequence[Path]) -> list[Capture]:
    """Open those that are as they were stored. Events lost in the run itself are the verdict's business."""
    captures = []
    for folder in folders:
        with contextlib.suppress(UsageError, OSError):
            capture = open_capture(folder)
            if not changes_to(capture):
                captures.append(capture)
    return captures


def _warning(stored: FindingFile, corrections: Sequence[str], *, named: int, whole: int) -> str:
    """Return what has become of the finding and its captures since it was stored, if anything."""
    sentences = []
    if stored.edited:
        sentences.append("The finding has been changed since it was stored.")
    if corrections:
        sentences.append(
            f"Its captures refute the finding, and this report follows them: {'; '.join(corrections)}."
        )
    if lost := named - whole:
        sentences.append(
            f"Of its {count(named, 'capture')}, {lost:,} can no longer be shown: missing or damaged."
        )
        sentences.append("What the others do not refute is as it was stored.")
    return " ".join(sentences)


def _ledger_sections(captures: Sequence[Capture]) -> list[Section]:
    """Return the ledger of the first run of the main workload that has one."""
    with_ledger = (capture for capture in captures if capture.request.role == "main" and has_ledger(capture))
    shown = next(with_ledger, None)
    if shown is None:
        return []
    try:
        return ledger_view.for_page(ledger(shown), shown.folder.name)
    except UsageError as error:
        return [Section([Text(error.cause)], title="The ledger")]
