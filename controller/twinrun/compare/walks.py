"""Where the walks of two captures differ, under a mask."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from twinrun.captures.capture import Capture
from twinrun.captures.events import readers
from twinrun.captures.log import EventLog
from twinrun.captures.values import BEYOND, NOT_FOLLOWED, Role
from twinrun.captures.walk_settings import settings_text, walk_fields, walk_settings
from twinrun.compare.captures import Comparison
from twinrun.compare.elements import LOCAL, UNUSED, Comparer, Finding, Loose, Place, Unproven
from twinrun.compare.files import MAX_LISTED, Difference
from twinrun.compare.masks import Mask, runs_of
from twinrun.wording import count

_MOST_FAULTS = 10


class WalkPair:
    """The walks that two captures have in common."""

    def __init__(self, a: Capture, b: Capture) -> None:
        self._logs = EventLog(a), EventLog(b)
        self.comparer = Comparer(self._logs[0].notes, self._logs[1].notes)
        ours, theirs = walk_fields(a), walk_fields(b)
        widths = {log.notes.pointer_size for log in self._logs}
        shared = [key for key in ours if key in theirs]
        self.alike = [key for key in shared if ours[key]["walk"] == theirs[key]["walk"] and len(widths) == 1]
        self.unlike = [key for key in shared if key not in self.alike]
        self.alone = sorted(ours.keys() ^ theirs.keys())
        self.walks = 0

    def findings(self) -> Iterator[Finding]:
        """Call by call, as far as both go."""
        for hook, name in self.alike:
            sides = (_values(log, hook, name) for log in self._logs)
            for number, (a, b) in enumerate(zip(*sides, strict=False)):
                self.walks += 1
                yield from self.comparer.values(a, b, Place(hook, hook).element(number).field(name))


def _values(log: EventLog, hook: str, name: str) -> Iterator[Any]:
    (reader,) = readers(log, [hook])
    for calls in reader.hook.calls():
        for walk in reader.column(calls, name):
            yield walk["value"] if isinstance(walk, dict) else walk


def compare_walks(a: Capture, b: Capture, mask: Mask | None) -> Comparison:
    pair = WalkPair(a, b)
    listed: list[Difference] = []
    faults = [
        f"{hook}.{name} was recorded with other settings in each capture ({settings_text(a)}; {settings_text(b)}), "
        "or by another kind of processor, so it was not compared."
        for hook, name in pair.unlike
    ]
    tally: Counter[str] = Counter()
    for found in pair.findings():
        differences = [found] if isinstance(found, Difference) else []
        if isinstance(found, Loose):
            differences = _unmasked(found, mask or {}, pair.comparer, tally)
            tally["loose"] += len(differences)
        elif isinstance(found, Unproven):
            tally["unproven"] += 1
            if tally["unproven"] <= _MOST_FAULTS:
                faults.append(f"events/{found.path} is {found.reason} in both, so it is not proven equal.")
        tally["differences"] += len(differences)
        listed += [
            Difference(f"events/{each.path}", each.a, each.b)
            for each in differences[: MAX_LISTED - len(listed)]
        ]
    details = {
        "settings": walk_settings(a),
        "compared": pair.walks,
        "masked_bytes": tally["masked"],
        "masked_bytes_that_differ": tally["hidden"],
        "masked_bytes_without_layout": tally["unnamed"],
        "unproven": tally["unproven"],
        "left_out": dict(pair.comparer.left_out + Counter({"only in one capture": len(pair.alone)})),
    }
    notes = _notes(pair, tally, settings_text(a), masked=mask is not None)
    if unlisted := tally["differences"] - len(listed):
        notes.append(f"{unlisted:,} more differences in the walks are not listed.")
    return Comparison(tuple(listed), tuple(notes), {"walks": details}, faults=tuple(faults))


def _unmasked(loose: Loose, mask: Mask, comparer: Comparer, tally: Counter[str]) -> list[Difference]:
    masked = (
        {at for at in loose.roles if any(at in run for run in mask.get(loose.mask_key(at), ()))}
        if mask
        else set()
    )
    tally.update(
        masked=len(masked),
        hidden=len(masked & loose.differing),
        unnamed=sum(loose.roles[at] == Role.UNNAMED for at in masked),
    )
    left = set(loose.differing - masked)
    differences = []
    for name, span in loose.a.noise.items():
        if left.intersection(span):
            left.difference_update(span)
            differences.append(_bytes(loose, name, span))
    size = comparer.notes[0].pointer_size
    for start in sorted({at - at % size for at in left}):
        word = range(start, start + size)
        if all(pointers := comparer.pointers(loose.a, loose.b, word)):
            left.difference_update(word)
            differences.append(Difference(f"{loose.place.path}/+{start:#04x}", *pointers))
    return differences + [_bytes(loose, f"+{run.start:#04x}", run) for run in runs_of(left)]


def _bytes(loose: Loose, label: str, run: range) -> Difference:
    shown = (
        each.data[run.start : run.stop][:32].hex(" ") + " ..." * (len(run) > 32)
        for each in (loose.a, loose.b)
    )
    return Difference(f"{loose.place.path}/{label}", *shown)


def _notes(pair: WalkPair, tally: Counter[str], settings: str, *, masked: bool) -> list[str]:
    hidden = f"{count(tally['masked'], 'byte')} masked, of which {tally['hidden']:,} differ"
    notes = [
        f"Compared {count(pair.walks, 'walk')} ({settings}): {hidden if masked else 'no mask, 0 bytes masked'}."
    ]
    if tally["unnamed"]:
        notes.append(
            f"No layout describes {tally['unnamed']:,} of the masked bytes, so the mask alone calls them noise."
        )
    if tally["loose"]:
        more = "Learn the mask from more runs" if masked else "Learn a mask with `twinrun mask`"
        notes.append(
            f"Differences in bytes that are no field, or are noise: {tally['loose']:,}. {more} if they are garbage."
        )
    left_out = pair.comparer.left_out
    parts = [count(left_out[noun], noun) for noun in (UNUSED, LOCAL) if left_out[noun]]
    parts += [f"{count(left_out[gap], 'value')} {gap}" for gap in (BEYOND, NOT_FOLLOWED) if left_out[gap]]
    parts += [f"{hook}.{name}, which only one capture has" for hook, name in pair.alone]
    return notes + [f"Not compared in the walks: {'; '.join(parts)}."] * bool(parts)
