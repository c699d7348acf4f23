"""Stores a match's score in the engine's repository, and finds what has got worse since."""

import codecs
from collections.abc import Sequence
from pathlib import Path

import msgspec

from twinrun.captures.output_file import write_output
from twinrun.errors import UsageError
from twinrun.matching.finding import AgainstBaseline, MatchedSample, Membership, Standing
from twinrun.matching.remaining import kind_of_place, newly_wrong
from twinrun.verdicts.findings import near
from twinrun.wording import count

_MAX_BYTES = 256 << 20
_FIX = "Name a file that `twinrun match --save-score` wrote, or the output of `twinrun match --json`."
PICK = "the outcome"
"""What a comparison with a stored score calls the one run of a test for membership."""


class StoredScore(msgspec.Struct, frozen=True):
    """A stored score. These keys are also in a match's JSON, so that will do as well."""

    samples: list[Standing]
    membership: Membership | None = None


def read_score(path: Path) -> StoredScore:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", _FIX) from None
    if len(content) > _MAX_BYTES:
        raise UsageError(f"{path} is over {_MAX_BYTES >> 20} MiB, too large for a score.", _FIX)
    # Windows PowerShell writes UTF-16 when it redirects a command's output.
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        score = msgspec.json.decode(content.decode("utf-16" if is_utf16 else "utf-8-sig"), type=StoredScore)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not a stored score ({error}).", _FIX) from None
    if not score.samples and not score.membership:
        raise UsageError(f"{path} has no sample, so nothing can be compared with it.", _FIX)
    return score


def write_score(
    path: Path, samples: Sequence[Standing], membership: Membership | None, *, force: bool
) -> None:
    """Write the score so that it changes only where the engine did. An earlier score is replaced without `force`.

    Of several standings of one sample, the last counts.
    """
    in_order = sorted({one.sample: one for one in samples}.values(), key=lambda one: one.sample)
    standings = [
        Standing(**{key: getattr(one, key) for key in Standing.__struct_fields__}) for one in in_order
    ]
    content = msgspec.json.format(msgspec.json.encode(StoredScore(standings, membership)), indent=1) + b"\n"
    write_output(path, content, "match", force=force or _is_own_score(path), make_folders=True)


def _is_own_score(path: Path) -> bool:
    """Return whether a file is a score and nothing more. In a fresh checkout there is no receipt to say so."""
    if not path.is_file():
        return False
    try:
        read_score(path)
        return msgspec.json.decode(path.read_bytes(), type=dict).keys() == set(StoredScore.__struct_fields__)
    except (UsageError, ValueError):
        return False


def against_baseline(
    path: Path, stored: StoredScore, samples: Sequence[MatchedSample], membership: Membership | None
) -> AgainstBaseline:
    """Compare each sample with how it stood. A new one is held against all that any stored sample had wrong."""
    if membership:
        return _membership_against(path, stored.membership, membership)
    before = {standing.sample: standing for standing in stored.samples}
    worse, better = {}, 0
    for sample in samples:
        earlier = before.get(sample.sample)
        if why := what_got_worse(earlier, sample) if earlier else _new_trouble(stored.samples, sample):
            worse[sample.capture] = why
        elif earlier and what_got_worse(sample, earlier):
            better += 1
    present = {sample.sample for sample in samples}
    return AgainstBaseline(
        near(path), len(before.keys() & present), worse, better, len(before.keys() - present)
    )


def _membership_against(path: Path, before: Membership | None, now: Membership) -> AgainstBaseline:
    if before is None:
        return AgainstBaseline(near(path), compared=0, worse={}, better=0, missing=0)
    worse = {}
    if now.failure and not before.failure:
        worse[PICK] = f"the engine {now.failure}"
    elif before.member and not now.member:
        worse[PICK] = f"{now.pick} is not one of the original's"
    return AgainstBaseline(near(path), 1, worse, better=int(now.member and not before.member), missing=0)


def what_got_worse(before: Standing, now: Standing) -> str | None:
    """Return one way in which a sample stands worse than it did, or None if there is none.

    Gains do not make up for losses: one leaf that was equal and is not counts, however many others were closed.
    """
    if now.failure and not before.failure:
        return f"the engine {now.failure}"
    # An engine that failed may have left no trace, and then any trace is a gain.
    if (before.events or not before.failure) and (why := _worse_in_trace(before, now)):
        return why
    if lost := newly_wrong(before.remaining, now.remaining, grouped=before.grouped or now.grouped):
        if len(lost) == 1:
            return f"{lost[0]} now differs"
        return f"{lost[0]} and {len(lost) - 1:,} more now differ"
    return "it no longer matches" if before.equal and not now.equal else None


def _worse_in_trace(before: Standing, now: Standing) -> str | None:
    for part, agreed in now.agreed.items():
        if part not in before.agreed:
            return f"the {part} now departs, after {count(agreed, 'event')}"
        if agreed < before.agreed[part]:
            return f"the {part} departs after {count(agreed, 'event')}, and did after {before.agreed[part]:,}"
    if now.events < before.events:  # The engine may have stopped tracing a hook.
        return f"{count(now.events, 'event')} of the trace agree, and {before.events:,} did"
    return None


def _new_trouble(stored: Sequence[Standing], sample: Standing) -> str | None:
    """Return a way in which a sample that the stored score lacks is wrong, and no stored sample was."""
    if sample.equal:
        return None
    if sample.failure:
        return None if any(earlier.failure for earlier in stored) else f"the engine {sample.failure}"
    # Where the engine failed, everything after that was wrong, which excuses nothing in a run that ends well.
    stored = [earlier for earlier in stored if not earlier.failure]
    if not stored:
        return None
    parts = {part for earlier in stored for part in earlier.agreed}
    kinds = {kind_of_place(path) for earlier in stored for path in earlier.remaining}
    new = [f"the {part} departs" for part in sample.agreed if part not in parts]
    new += [f"{kind} differs" for kind in map(kind_of_place, sample.remaining) if kind not in kinds]
    if new:
        return f"{new[0]}, as in no stored sample"
    return "it departs, and no stored sample did" if all(earlier.equal for earlier in stored) else None
