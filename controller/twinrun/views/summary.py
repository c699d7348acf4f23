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
from twinrun.wording import count, first_few, in_function

_LISTED = 20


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
        calls = (f"{hook} {number:,}" for hook, number in capture.calls.items())
        lines.append(Text(f"Calls: {first_few(calls, _LISTED)}"))
    if walks := settings_text(capture):
        lines.append(Text(f"Walks: {walks}"))
    if notice := script_notice(capture):
        lines.append(Text(notice, "unsure"))
    lines += [Text(sentence, "unsure") for sentence in unhooked(capture)]
    lines += _outputs(capture)
    lines += map(Text, left_out_notes([capture]))
    return [*lines, *_trouble(capture)]


def _outputs(capture: Capture) -> list[Text]:
    """Return a line for each of the first files and shapes, and one that sums up the rest."""
    files, shapes = list(capture.outputs.items()), list((capture.shapes or {}).items())
    lines = []
    for name, digest in files[:_LISTED]:
        lines.append(f"{digest['sha256'][:16]}  {name} ({count(digest['size'], 'byte')})")
    if rest := files[_LISTED:]:
        size = count(sum(digest["size"] for _, digest in rest), "byte")
        lines.append(f"... and {count(len(rest), 'more file')} of {size}, which `twinrun show --json` lists.")
    for name, shape in shapes[:_LISTED]:
        lines.append(f"{'':16}  {name} ({shape})")
    if len(shapes) > _LISTED:
        lines.append(f"... and {len(shapes) - _LISTED:,} more links, empty folders or modes.")
    return list(map(Text, lines))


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
