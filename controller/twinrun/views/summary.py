"""The lines that sum up one capture, for `run` and `show`."""

from twinrun.captures.capture import Capture
from twinrun.captures.faults import faults
from twinrun.captures.left_out import left_out_notes
from twinrun.captures.note_kinds import ExceptionNote
from twinrun.captures.notes import read_notes
from twinrun.captures.script import script_notice
from twinrun.captures.unhooked import unhooked
from twinrun.structures.walk_settings import settings_text
from twinrun.views.captures import last_words
from twinrun.views.section import Text
from twinrun.wording import count, in_function


def summary(capture: Capture) -> list[Text]:
    """Return what ran, what it called and wrote, and why it cannot be evidence if that is so."""
    request, run = capture.request, capture.run
    what_ran = f"{request.probe.name}, {capture.arm} arm, on {request.guest} ({run.system})"
    lines = [
        Text(str(capture.folder), strong=True),
        Text(f"{what_ran}: {run.ending.detail}, {run.seconds:.2f} s"),
    ]
    for name, source in request.pin_sources.items():
        lines.append(Text(f"Pinned: {name}, with values from {source}", "unsure"))
    if capture.calls:
        lines.append(
            Text("Calls: " + ", ".join(f"{hook} {calls:,}" for hook, calls in capture.calls.items()))
        )
    if walks := settings_text(capture):
        lines.append(Text(f"Walks: {walks}"))
    if notice := script_notice(capture):
        lines.append(Text(notice, "unsure"))
    lines += [Text(sentence, "unsure") for sentence in unhooked(capture)]
    for name, digest in capture.outputs.items():
        lines.append(Text(f"{digest['sha256'][:16]}  {name} ({count(digest['size'], 'byte')})"))
    for name, shape in (capture.shapes or {}).items():
        lines.append(Text(f"{'':16}  {name} ({shape})"))
    lines += map(Text, left_out_notes([capture]))
    return [*lines, *_trouble(capture)]


def _trouble(capture: Capture) -> list[Text]:
    found = faults(capture)
    lines = [Text(f"inconclusive: {fault}", "unsure", strong=True) for fault in found]
    if capture.run.ending.how == "crashed":
        notes = read_notes(capture)
        if exceptions := notes.of(ExceptionNote):
            last = exceptions[-1]
            space = notes.space_in(last.process or notes.first_process)
            place = space.name(int(last.address, 16))
            lines.append(
                Text(f"Last exception: {last.type} at {in_function(place, notes.functions.at(place))}")
            )
    if found:
        lines += last_words(capture)
    return lines
