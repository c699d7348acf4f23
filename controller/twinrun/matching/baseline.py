"""Stores a match's score in the engine's repository, and finds what has got worse since."""

import codecs
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec

from twinrun.captures.output_file import write_output
from twinrun.errors import UsageError
from twinrun.matching.comparing import place_group
from twinrun.matching.finding import AgainstBaseline, MatchedSample, Membership, Standing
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
    path: Path, samples: Sequence[MatchedSample], membership: Membership | None, *, force: bool
) -> None:
    """Write the score so that it changes only where the engine did. An earlier score is replaced without `force`."""
    in_order = sorted(samples, key=lambda sample: sample.sample)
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
    if before.failure:
        return None
    if now.failure:
        return f"the engine {now.failure}"
    for part, agreed in now.agreed.items():
        if part not in before.agreed:
            return f"the {part} now departs, after {count(agreed, 'event')}"
        if agreed < before.agreed[part]:
            return f"the {part} departs after {count(agreed, 'event')}, and did after {before.agreed[part]:,}"
    if now.events < before.events:  # The engine may have stopped tracing a hook.
        return f"{count(now.events, 'event')} of the trace agree, and {before.events:,} did"
    grouped = before.grouped or now.grouped
    earlier, later = _remaining(before, grouped=grouped), _remaining(now, grouped=grouped)
    # Every leaf of a file that was not written at all was wrong.
    if lost := [path for path in later - earlier if path.partition(":")[0] not in earlier]:
        if len(lost) == 1:
            return f"{lost[0]} now differs"
        return f"{lost[0]} and {len(lost) - 1:,} more now differ"
    if before.score and now.score and now.score.copied.remaining > before.score.copied.remaining:
        return (
            f"{now.score.copied.remaining:,} copied leaves differ, and {before.score.copied.remaining:,} did"
        )
    return "it no longer matches" if before.equal and not now.equal else None


def _new_trouble(stored: Sequence[Standing], sample: Standing) -> str | None:
    """Return a way in which a sample that the stored score lacks is wrong, and no stored sample was."""
    if sample.equal or any(earlier.failure for earlier in stored):
        return None
    if sample.failure:
        return f"the engine {sample.failure}"
    parts = {part for earlier in stored for part in earlier.agreed}
    groups = {path for earlier in stored for path in _remaining(earlier, grouped=True)}
    new = [f"the {part} departs" for part in sample.agreed if part not in parts]
    new += [f"{path} differs" for path in _remaining(sample, grouped=True) if path not in groups]
    if new:
        return f"{new[0]}, as in no stored sample"
    return "it departs, and no stored sample did" if all(earlier.equal for earlier in stored) else None


def _remaining(standing: Standing, *, grouped: bool) -> Counter[str]:
    remaining: Counter[str] = Counter()
    for path, leaves in standing.remaining.items():
        remaining[place_group(path) if grouped else path] += leaves
    return remaining
