"""Reports where the walks of two captures differ, apart from the bytes that a mask covers."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from twinrun.captures.capture import Capture
from twinrun.captures.values import BEYOND, NOT_FOLLOWED, ByteRole
from twinrun.compare.captures import Comparison
from twinrun.compare.files import MAX_LISTED
from twinrun.formats.base import Difference
from twinrun.structures.elements import LOCAL, UNUSED, Comparer, LooseBytes, Unproven
from twinrun.structures.masks import Mask, runs_of
from twinrun.structures.walk_pair import WalkPair
from twinrun.structures.walk_settings import settings_text, walk_settings
from twinrun.wording import count

_MOST_FAULTS = 10
_SHOWN_BYTES = 32


@dataclass
class _WalkCounts:
    """What a comparison has met, whether or not it is listed."""

    differences: int = 0
    loose_differences: int = 0
    """The differences in bytes that a mask could cover."""
    unproven: int = 0
    masked_bytes: int = 0
    masked_bytes_that_differ: int = 0
    masked_bytes_without_layout: int = 0


def compare_walks(a: Capture, b: Capture, mask: Mask | None) -> Comparison:
    """Compare the walks of two captures. Bytes that the mask covers are counted, and are no differences."""
    pair, counts = WalkPair(a, b), _WalkCounts()
    listed: list[Difference] = []
    faults = [
        f"{name} was recorded with other settings in each capture ({settings_text(a)}; {settings_text(b)}), "
        "or by another kind of processor, so it was not compared."
        for name in pair.unlike
    ]
    for found in pair.findings():
        if isinstance(found, Unproven):
            counts.unproven += 1
            if counts.unproven <= _MOST_FAULTS:
                faults.append(f"events/{found.path} is {found.reason} in both, so it is not proven equal.")
            continue
        if isinstance(found, LooseBytes):
            differences = _loose_differences(found, _unmasked(found, mask, counts), pair.comparer)
            counts.loose_differences += len(differences)
        else:
            differences = [found]
        counts.differences += len(differences)
        for difference in differences[: MAX_LISTED - len(listed)]:
            listed.append(Difference(f"events/{difference.path}", difference.a, difference.b))
    notes = _notes(pair, counts, settings_text(a), has_mask=mask is not None)
    if unlisted := counts.differences - len(listed):
        notes.append(f"{unlisted:,} more differences in the walks are not listed.")
    details = {"walks": _details(a, pair, counts)}
    return Comparison(tuple(listed), tuple(notes), details, faults=tuple(faults))


def _unmasked(loose: LooseBytes, mask: Mask | None, counts: _WalkCounts) -> frozenset[int]:
    """Return the offsets that differ and that the mask does not cover, and count the bytes that it covers."""
    if not mask:
        return loose.differing
    masked, without_layout = masked_offsets(loose, mask)
    counts.masked_bytes += len(masked)
    counts.masked_bytes_that_differ += len(masked & loose.differing)
    counts.masked_bytes_without_layout += without_layout
    return loose.differing - masked


def masked_offsets(loose: LooseBytes, mask: Mask) -> tuple[frozenset[int], int]:
    """Return the loose bytes that the mask covers, and how many of them no layout describes."""
    for_known_roles = tuple(mask.get(loose.mask_key(ByteRole.SPARE), ()))
    for_unnamed = tuple(mask.get(loose.mask_key(ByteRole.UNNAMED), ()))
    return _covered(loose.roles, for_known_roles, for_unnamed)


@lru_cache(1 << 10)
def _covered(
    roles: bytes, for_known_roles: tuple[range, ...], for_unnamed: tuple[range, ...]
) -> tuple[frozenset[int], int]:
    """Return the offsets that these entries of a mask cover, and how many of them no layout describes."""
    entries = {
        ByteRole.UNNAMED: for_unnamed,
        ByteRole.SPARE: for_known_roles,
        ByteRole.NOISE: for_known_roles,
        ByteRole.FIELD: (),
    }
    covered = frozenset(
        at for at, role in enumerate(roles) if any(at in run for run in entries[ByteRole(role)])
    )
    return covered, sum(roles[at] == ByteRole.UNNAMED for at in covered)


def _loose_differences(loose: LooseBytes, offsets: frozenset[int], comparer: Comparer) -> list[Difference]:
    """Describe the bytes at these offsets: as the noise fields that they are in, as pointers, or else as they are."""
    if not offsets:
        return []
    remaining, differences = set(offsets), []
    for name, span in loose.a.noise.items():
        if remaining.intersection(span):
            remaining.difference_update(span)
            differences.append(_difference_in_bytes(loose, name, span))
    for word in comparer.words_holding(remaining):
        ours, theirs = comparer.pointers(loose.a, loose.b, word)
        if ours and theirs:
            remaining.difference_update(word)
            differences.append(Difference(f"{loose.place.path}/+{word.start:#04x}", ours, theirs))
    for run in runs_of(remaining):
        differences.append(_difference_in_bytes(loose, f"+{run.start:#04x}", run))
    return differences


def _difference_in_bytes(loose: LooseBytes, label: str, run: range) -> Difference:
    shown = slice(run.start, min(run.stop, run.start + _SHOWN_BYTES))
    more = " ..." if len(run) > _SHOWN_BYTES else ""
    return Difference(
        f"{loose.place.path}/{label}",
        loose.a.data[shown].hex(" ") + more,
        loose.b.data[shown].hex(" ") + more,
    )


def _details(capture: Capture, pair: WalkPair, counts: _WalkCounts) -> dict[str, object]:
    """Return what `diff --json` has under `walks`."""
    left_out = Counter(pair.comparer.left_out)
    if pair.alone:
        left_out["only in one capture"] = len(pair.alone)
    return {
        "settings": walk_settings(capture),
        "compared": pair.compared,
        "masked_bytes": counts.masked_bytes,
        "masked_bytes_that_differ": counts.masked_bytes_that_differ,
        "masked_bytes_without_layout": counts.masked_bytes_without_layout,
        "unproven": counts.unproven,
        "left_out": dict(left_out),
    }


def _notes(pair: WalkPair, counts: _WalkCounts, settings: str, *, has_mask: bool) -> list[str]:
    """Say how much was compared, masked and left out."""
    if has_mask:
        masking = f"{count(counts.masked_bytes, 'byte')} masked, of which {counts.masked_bytes_that_differ:,} differ"
        advice = "Learn the mask from more runs"
    else:
        masking = "no mask, 0 bytes masked"
        advice = "Learn a mask with `twinrun mask`"
    notes = [f"Compared {count(pair.compared, 'walk')} ({settings}): {masking}."]
    if counts.masked_bytes_without_layout:
        notes.append(
            f"No layout describes {counts.masked_bytes_without_layout:,} of the masked bytes, "
            "so the mask alone calls them noise."
        )
    if counts.loose_differences:
        notes.append(
            f"Differences in bytes that are no field, or are noise: {counts.loose_differences:,}. "
            f"{advice} if they are garbage."
        )
    left_out = pair.comparer.left_out
    parts = [count(left_out[noun], noun) for noun in (UNUSED, LOCAL) if left_out[noun]]
    parts += [f"{count(left_out[gap], 'value')} {gap}" for gap in (BEYOND, NOT_FOLLOWED) if left_out[gap]]
    parts += [f"{name}, which only one capture has" for name in pair.alone]
    if parts:
        notes.append(f"Not compared in the walks: {'; '.join(parts)}.")
    return notes
