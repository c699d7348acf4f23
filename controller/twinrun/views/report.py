"""A stored finding as a page, as Markdown or as JUnit XML."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from twinrun.captures.capture import MANIFEST, Capture, open_capture
from twinrun.captures.output_file import write_output
from twinrun.captures.store import DEFAULT
from twinrun.captures.verify import changes_to
from twinrun.compare.captures import compare_outputs
from twinrun.errors import UsageError, suggest
from twinrun.generators.ledger import has_ledger, ledger
from twinrun.predictions.rules import Tested
from twinrun.verdicts.findings import Finding, command_line, near, newest, newest_with, open_finding
from twinrun.verdicts.judgement import EXIT_STATUS
from twinrun.views import kinds, phrases, sections
from twinrun.views import ledger as ledger_sections
from twinrun.views.document import Report, Section
from twinrun.views.recheck import recheck
from twinrun.wording import count

Format = Literal["html", "markdown", "junit"]
SUFFIXES: dict[Format, str] = {"html": ".html", "markdown": ".md", "junit": ".xml"}


@dataclass(frozen=True)
class ReportResult:
    finding: Path
    format: Format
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
    finding: Path | str | None = None, *, format: Format = "html", captures: Path | str = DEFAULT
) -> ReportResult:
    """`finding` is its file, one of its captures, or a store for the newest there. By default `captures`."""
    if format not in SUFFIXES:
        raise UsageError(f"There is no report format {format!r}.", suggest(format, list(SUFFIXES)))
    path = Path(finding or captures)
    if (path / MANIFEST).exists():
        path = newest_with(path)
    elif path.is_dir() or not finding:
        path = newest(path)
    opened = open_finding(path)
    try:
        document = _document(opened)
        text = import_module(f"twinrun.views.{format}").render(document)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise opened.blame(error) from None
    return ReportResult(opened.path, format, document.verdict, document.warning, text)


def _document(finding: Finding) -> Report:
    stored, about = finding.data, finding.data["about"]
    named = [*stored["captures"], *(each["capture"] for each in stored.get("repeats", ()))]
    named += [each["capture"] for each in stored.get("unsound", ())]
    folders = list(dict.fromkeys(map(finding.folder, named)))
    captures = list(filter(None, map(_whole, folders)))
    lost = len(folders) - len(captures)
    rechecked = recheck(stored, captures, all_there=not lost)
    warning = _warning(finding, rechecked.corrections, len(folders), lost)
    data = rechecked.data
    finding = Finding(finding.path, data)
    # A hunt ends in a check, which has the confidence and the runs.
    check = data if data["kind"] == "check" else data.get("check") or {}
    wanted = check.get("reference") and finding.folder(check["reference"])
    reference = next((each for each in captures if each.folder == wanted), None)
    tested = tuple(Tested(**each) for each in data.get("predictions", ()))
    limits = [*(phrases.trust(check["confidence"]) if check.get("confidence") else ())]
    limits += [*data.get("notes", ()), *check.get("notes", ())]
    parts = [
        sections.predictions(tested, captures),
        *_sections(finding, check, captures),
        *_ledger([reference, *captures] if reference else captures),
        sections.screenshots(captures),
        sections.reproducing(_commands(finding, reference), captures, reference),
        sections.every_capture(captures),
    ]
    return Report(
        title=f"{data['kind'].capitalize()} of {about['probe']['name']}",
        description=about["probe"]["description"],
        verdict=data["verdict"],
        verdict_status=EXIT_STATUS[data["verdict"]],
        reason=data["reason"],
        limits=tuple(dict.fromkeys(limits)),
        next_step=data.get("next_step", ""),
        predictions=tested,
        warning=warning,
        sections=tuple(each for each in parts if each.lines or each.table or each.pictures or each.commands),
        footer=f"twinrun {about['twinrun']}, {about['time']}. From {finding.path.name}",
    )


def _warning(finding: Finding, corrections: Sequence[str], captures: int, lost: int) -> str:
    """Return what has become of the finding and its evidence since it was stored, if anything."""
    sentences = []
    if finding.edited:
        sentences.append("The finding has been changed since it was stored.")
    if corrections:
        sentences.append(
            f"Its captures refute the finding, and this report follows them: {'; '.join(corrections)}."
        )
    if lost:
        sentences.append(
            f"Of its {count(captures, 'capture')}, {lost:,} can no longer be shown: missing or damaged."
        )
        sentences.append("What the others do not refute is as it was stored.")
    return " ".join(sentences)


def _whole(folder: Path) -> Capture | None:
    """Events lost in the run itself are the verdict's business."""
    try:
        capture = open_capture(folder)
        return None if changes_to(capture) else capture
    except (UsageError, OSError):
        return None


def _sections(finding: Finding, check: dict[str, Any], captures: Sequence[Capture]) -> Iterator[Section]:
    data = finding.data
    differences = data.get("differences") or check.get("differences", ())
    if data["kind"] == "sweep":
        yield from kinds.sweep(data)
        pair = [each for each in captures if each.folder in map(finding.folder, data["differing"] or ())]
        differences = map(asdict, compare_outputs(*pair).differences) if len(pair) == 2 else ()
    else:
        yield from kinds.hunt(data) if data["kind"] == "hunt" else ()
        yield sections.side_by_side(captures)
    yield sections.differences(differences, captures, check.get("same_places"))


def _ledger(captures: Sequence[Capture]) -> list[Section]:
    """Of the first that has one."""
    shown = next((each for each in captures if each.request.role == "main" and has_ledger(each)), None)
    try:
        return ledger_sections.sections(ledger(shown), shown.folder.name) if shown else []
    except UsageError as error:
        return [Section("The ledger", (error.cause,))]


def _commands(finding: Finding, reference: Capture | None) -> Iterator[tuple[str, str]]:
    about, kind = finding.data["about"], finding.data["kind"]
    yield f"The whole {kind}:", about["command"]
    if kind == "check" and reference and reference.arm == "pin":
        again = ["twinrun", "run", *about["arguments"], "--pin-from", near(reference.folder)]
        yield "One more run with the same pinned values, compared with the reference:", command_line(again)
