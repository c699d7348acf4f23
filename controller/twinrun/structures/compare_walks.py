"""Where the walks of two captures differ, under a mask."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from twinrun.arrays import Streaks
from twinrun.captures.capture import Capture
from twinrun.captures.events import readers
from twinrun.captures.log import CHUNK, EventLog, Indices, threads_of
from twinrun.captures.values import BEYOND, NOT_FOLLOWED, Role
from twinrun.compare.captures import Comparison
from twinrun.compare.files import MAX_LISTED, Difference
from twinrun.compare.sides import shared
from twinrun.compare.threads import pair_threads, survey
from twinrun.structures.elements import LOCAL, UNUSED, Comparer, Finding, Loose, Place, Unproven
from twinrun.structures.masks import Mask, runs_of
from twinrun.structures.walk_settings import settings_text, walk_fields, walk_settings
from twinrun.wording import count

_MOST_FAULTS = 10


class WalkPair:
    """The walks that two captures have in common."""

    def __init__(self, a: Capture, b: Capture) -> None:
        self._logs = EventLog(a), EventLog(b)
        self.comparer = Comparer(self._logs[0].notes, self._logs[1].notes)
        ours, theirs = walk_fields(a), walk_fields(b)
        widths = {log.notes.pointer_size for log in self._logs}
        both = [key for key in ours if key in theirs]
        self.alike = [key for key in both if ours[key]["walk"] == theirs[key]["walk"] and len(widths) == 1]
        self.unlike = [key for key in both if key not in self.alike]
        self.alone = sorted(ours.keys() ^ theirs.keys())
        self.walks = 0

    def findings(self) -> Iterator[Finding]:
        """Call by call, as far as both go: in each pair of threads, or if those do not pair up, in all together."""
        threads = {hook: [_threads(log, hook) for log in self._logs] for hook in dict(self.alike)}
        several = len({number for pair in threads.values() for side in pair for number in side.tolist()}) > 1
        partners = self._partners() if several else None
        for hook, name in self.alike:
            ours, theirs = threads[hook]
            rows = np.arange(len(theirs))
            if partners and len(ours) == len(theirs):
                mine = np.array([partners[each] for each in ours.tolist()], np.int64)
                rows[np.argsort(mine, kind="stable")] = np.argsort(theirs, kind="stable")
            sides = (
                _values(self._logs[0], hook, name, np.arange(len(ours))),
                _values(self._logs[1], hook, name, rows),
            )
            for number, (a, b) in enumerate(zip(*sides, strict=False)):
                self.walks += 1
                yield from self.comparer.values(a, b, Place(hook, hook).element(number).field(name))

    def _partners(self) -> dict[int, int] | None:
        """For each thread of a, the one of b that made the same calls. None unless all have one."""
        fields = shared(*self._logs).fields
        pairing = pair_threads(*(survey(log, fields) for log in self._logs))
        return None if pairing.differing else pairing.equal


def _threads(log: EventLog, hook: str) -> Indices:
    table = log.hooks[hook].entries
    return threads_of(table.read(0, table.count)).view(np.int64)


def _values(log: EventLog, hook: str, name: str, rows: Indices) -> Iterator[Any]:
    (reader,) = readers(log, [hook])
    runs = Streaks(rows - np.arange(len(rows)))
    for first, last in zip(rows[runs.first].tolist(), rows[runs.last].tolist(), strict=True):
        for start in range(first, last + 1, CHUNK):
            for walk in reader.column(reader.hook.span(start, min(start + CHUNK, last + 1)), name):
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


@lru_cache(1 << 10)
def _masked(roles: bytes, named: tuple[range, ...], unnamed: tuple[range, ...]) -> tuple[frozenset[int], int]:
    """The offsets that these entries of a mask cover, and how many of them no layout describes."""
    spans = {Role.UNNAMED: unnamed, Role.SPARE: named, Role.NOISE: named, Role.FIELD: ()}
    found = frozenset(at for at, role in enumerate(roles) if any(at in run for run in spans[Role(role)]))
    return found, sum(roles[at] == Role.UNNAMED for at in found)


def _unmasked(loose: Loose, mask: Mask, comparer: Comparer, tally: Counter[str]) -> list[Difference]:
    masked: frozenset[int] = frozenset()
    if mask:
        named, unnamed = (tuple(mask.get(loose.mask_key(role), ())) for role in (Role.SPARE, Role.UNNAMED))
        masked, without_layout = _masked(loose.roles, named, unnamed)
        tally["masked"] += len(masked)
        tally["hidden"] += len(masked & loose.differing)
        tally["unnamed"] += without_layout
    if not (left := set(loose.differing - masked)):
        return []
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
