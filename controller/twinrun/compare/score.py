"""Scores an engine's file in leaves: how much of the way from the input to the original's file it has gone."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from twinrun.compare.files import format_of
from twinrun.errors import UsageError
from twinrun.formats import binary
from twinrun.formats.base import Difference, Format, UnequalLeaf
from twinrun.formats.leaf_paths import leaf_pattern
from twinrun.formats.wrapping import BODY, Content, is_framing, read_content, within
from twinrun.jsonable import Jsonable

_POSITION = re.compile(r"(?<=\[)#?-?\d+(?=\])|(?<=/)\d+(?=/|$)|(?<=^line )\d+|(?<=:line )\d+")
"""An id, a rank, an index or the number of a line."""
_LISTED_GROUPS = 1_000
_IS_IT_WHOLE = "Check that the file is whole, and is the one that you meant."
_EMPTY = {"json": b"{}", "text": b""}
"""What stands for a missing member of each format, so that all of its leaves count."""


@dataclass(frozen=True)
class LeafCounts:
    """The four numbers of a score."""

    baseline: int
    """The leaves in which the input differs from the oracle."""
    closed: int
    """Those of them that are now equal."""
    regressed: int
    """The leaves that were equal in the input, and now are not."""
    remaining: int
    """All that differ now."""


@dataclass(frozen=True)
class LeafGroup:
    """The remaining leaves whose paths differ only in ids and indices."""

    path: str
    remaining: int
    regressed: int


@dataclass(frozen=True)
class Score(LeafCounts, Jsonable):
    """The score of the leaves that the engine models. Those that it only copies are counted apart."""

    copied: LeafCounts
    remaining_leaves: tuple[str, ...]
    """The path of every modelled leaf that differs now, each once."""
    regressed_leaves: tuple[str, ...]
    remaining_copied_leaves: tuple[str, ...]
    unused_patterns: tuple[str, ...] = ()
    """The paths that were marked as copied, and under which no leaf differs in either file."""

    def groups(self) -> list[LeafGroup]:
        """Return the remaining leaves by path, the largest group first."""
        regressed = Counter(map(leaf_group, self.regressed_leaves))
        remaining = Counter(map(leaf_group, self.remaining_leaves))
        return [LeafGroup(path, leaves, regressed[path]) for path, leaves in remaining.most_common()]

    def json_form(self) -> dict[str, Any]:
        """Return the counts and the largest groups. The leaves themselves may be millions."""
        return {
            "baseline": self.baseline,
            "closed": self.closed,
            "regressed": self.regressed,
            "remaining": self.remaining,
            "copied": self.copied,
            "groups": self.groups()[:_LISTED_GROUPS],
        }


class _LeafKey(NamedTuple):
    """What a leaf is known by in both comparisons with the oracle."""

    part: str
    name: str
    is_added: bool
    repeat: int
    """How many earlier leaves have the same name, as the elements that were added to one array do."""


_Leaves = dict[_LeafKey, str]
"""The leaves that differ from the oracle, each with its path."""


def leaf_group(path: str) -> str:
    """Return a leaf's path with `*` in place of each id and index."""
    return _POSITION.sub("*", path)


def has_leaves(content: Content) -> bool:
    """Return whether a file can be scored. Only one that holds nothing but plain bytes cannot."""
    parts = [part for name, part in content.payload.items() if part or name == BODY]
    return any(format_of(part) is not binary.FORMAT for part in parts)


def score_files(oracle: Path, mine: Path, start: Path | None = None, copied: Sequence[str] = ()) -> Score:
    """Score `mine` against the original's file, given the input that both began with.

    Without `start`, only what remains is counted. `copied` are the paths of leaves, or of frames, that the engine
    takes from the recording.
    """
    before = read_content(start) if start else None
    return score_contents(read_content(oracle), read_content(mine), before, copied)


def score_contents(
    oracle: Content, mine: Content, start: Content | None = None, copied: Sequence[str] = ()
) -> Score:
    """Score what files hold. In an archive, the `copied` paths apply within every member."""
    patterns = {path: _pattern(path) for path in copied}
    if not has_leaves(oracle):
        raise UsageError(
            f"{oracle.file} has no leaves to count: its format is bytes.",
            "Score saves, JSON or text, or plug in a format.",
        )
    now = _unequal_to(oracle, mine)
    before = _unequal_to(oracle, start) if start else None

    everything = (before or {}) | now
    copied_keys: set[_LeafKey] = set()
    unused = []
    for path, pattern in patterns.items():
        under = {
            key
            for key, leaf in everything.items()
            if pattern.match(leaf, len(key.part) + 1 if key.part else 0)
        }
        copied_keys |= under
        if not under:
            unused.append(path)
    modelled_keys = everything.keys() - copied_keys
    remaining = _distinct_paths({key: path for key, path in now.items() if key in modelled_keys})
    return Score(
        **vars(_counts(before, now, modelled_keys)),
        copied=_counts(before, now, copied_keys),
        remaining_leaves=tuple(remaining.values()),
        regressed_leaves=tuple(
            path for key, path in remaining.items() if before is not None and key not in before
        ),
        remaining_copied_leaves=tuple(path for key, path in now.items() if key in copied_keys),
        unused_patterns=tuple(unused),
    )


def _counts(before: _Leaves | None, now: _Leaves, among: set[_LeafKey]) -> LeafCounts:
    remaining = now.keys() & among
    if before is None:
        return LeafCounts(0, 0, 0, len(remaining))
    baseline = before.keys() & among
    return LeafCounts(len(baseline), len(baseline - remaining), len(remaining - baseline), len(remaining))


def _unequal_to(oracle: Content, content: Content) -> _Leaves:
    """Return the leaves in which a file differs from the oracle. A header, or a member of plain bytes, is one leaf."""
    refusal = f"{content.file} cannot be scored against {oracle.file}"
    if (BODY in oracle.parts) != (BODY in content.parts):
        raise UsageError(f"{refusal}: only one of them is an archive.", _IS_IT_WHOLE)
    leaves: _Leaves = {}
    for name in {**oracle.parts, **content.parts}:
        wanted, found = oracle.parts.get(name), content.parts.get(name)
        if wanted == found:
            continue
        if wanted is None or is_framing(name) or (kind := format_of(wanted)) is binary.FORMAT:
            leaves |= _keyed(name, [UnequalLeaf("")])
            continue
        if found is None:
            found = _EMPTY.get(kind.name)
        if found is None or not kind.recognises(found) or format_of(wanted, found) is binary.FORMAT:
            raise UsageError(f"{refusal}: {name or 'it'} is not in the {kind.name} format.", _IS_IT_WHOLE)
        try:
            unequal = [UnequalLeaf("")] if found == wanted else _unequal_leaves(kind, wanted, found)
            leaves |= _keyed(name, unequal)
        except UsageError as error:
            raise UsageError(f"{refusal}. {error.cause}", error.fix) from None
    return leaves


def _unequal_leaves(kind: Format, a: bytes, b: bytes) -> Iterator[UnequalLeaf]:
    if kind.unequal_leaves:
        yield from kind.unequal_leaves(a, b)
        return
    for found in kind.compare(a, b):
        if isinstance(found, Difference):
            yield UnequalLeaf(found.path, found.path if found.a is None else None)


def _keyed(part: str, leaves: Iterable[UnequalLeaf]) -> _Leaves:
    keyed = {}
    seen: Counter[tuple[str, bool]] = Counter()
    for path, added_as in leaves:
        name = added_as or path, added_as is not None
        keyed[_LeafKey(part, *name, seen[name])] = within(part, path)
        seen[name] += 1
    return keyed


def _distinct_paths(leaves: _Leaves) -> _Leaves:
    """Number the paths that repeat. An added leaf is counted in its own file, so it may share another's path."""
    distinct = {}
    seen: Counter[str] = Counter()
    for key, path in leaves.items():
        distinct[key] = f"{path}[#{seen[path]}]" if seen[path] else path
        seen[path] += 1
    return distinct


def _pattern(path: str) -> re.Pattern[str]:
    """Return an expression that matches the leaves at or under a path, in which steps are as `read_leaves` takes them."""
    try:
        return leaf_pattern(path)
    except ValueError as error:
        raise UsageError(f"{error}.", "Write it as `twinrun diff` prints it: /Frame/Leaf.") from None
