"""How a probe's predictions fared."""

from collections import Counter
from collections.abc import Sequence

from twinrun.captures.capture import Capture
from twinrun.captures.request import PredictionsOnRecord
from twinrun.predictions.rules import Status, Tested
from twinrun.views.section import Block, Section, TableColumn, Text, TextTable, Tone
from twinrun.wording import count

_TONES: dict[Status, Tone] = {"falsified": "bad", "held": "good", "untested": "unsure"}
_COLUMNS = (
    TableColumn("status", "status"),
    TableColumn("prediction"),
    TableColumn("says that"),
    TableColumn("evidence", "sentence"),
)


def predictions_section(predictions: Sequence[Tested], captures: Sequence[Capture] = ()) -> Section:
    """Return a line for each prediction in the terminal, and a table with its evidence on a page."""
    if not predictions:
        return Section()
    counts = Counter(tested.status for tested in predictions)
    title = "Predictions: " + ", ".join(f"{counts[status]} {status}" for status in _TONES if counts[status])
    blocks: list[Block] = [Text(title, strong=True, only="terminal"), *map(_line, predictions)]
    records = Counter(capture.request.probe.predictions for capture in captures)
    blocks += [Text(_provenance(record, number), only="page") for record, number in records.items() if record]
    rows = [[tested.status, tested.name, tested.claim, tested.detail] for tested in predictions]
    blocks.append(TextTable(_COLUMNS, rows, page_rows=None, only="page"))
    return Section(blocks, title=title, titled_in_terminal=False)


def _line(tested: Tested) -> Text:
    text = tested.name
    if tested.status == "untested":
        text += f": {tested.detail}"
    elif tested.status == "falsified":
        text += f": predicted that {tested.claim}; {tested.detail}"
    return Text(text, _TONES[tested.status], lead=f"{tested.status:11}", wrap=True, only="terminal")


def _provenance(record: PredictionsOnRecord, captures: int) -> str:
    """Return what shows that the predictions were made before the runs."""
    hashed = f"The predictions' hash, {record.sha256[:12]}, is on record in {count(captures, 'capture')}"
    if not record.commit:
        return f"{hashed}; the probe is in no git commit."
    if record.modified:
        return f"{hashed}; the probe is modified since commit {record.commit[:10]}."
    return f"{hashed}; the probe is as in commit {record.commit[:10]}."
