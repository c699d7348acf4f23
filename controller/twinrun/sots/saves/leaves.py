"""Compares saves leaf by leaf, and reads leaves by path."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from twinrun.formats.align import LineUp, gaps, steady_gaps
from twinrun.formats.base import HIDDEN, Blanked, Difference, UnequalLeaf, Value, shorten
from twinrun.sots.saves.heads import Save
from twinrun.sots.saves.items import Frame, ItemKind
from twinrun.sots.saves.passwords import Passwords
from twinrun.sots.saves.values import decode, show

_UNPARSED = "Part of a save could not be parsed and was compared as bytes."
_FEW = 256
"""Up to so many items, a plain list is quicker to line up."""
_RANK = re.compile(r"\[#\d+\]$")
_STEP = re.compile(r"(?P<name>[^\[]*)(\[(?P<id>-?\d{1,10}|0x[0-9a-fA-F]{1,8}|\*)\])?(?P<rank>\[#\d+\])?")


class _ItemPair(NamedTuple):
    """Item `i` of the frame `a`, and its counterpart `j` in `b`. An index is None where a save lacks the item."""

    path: str
    a: Frame
    i: int | None
    b: Frame
    j: int | None


def compare(a: bytes, b: bytes) -> Iterator[Difference | str]:
    """Yield the items in which two saves differ, and notes on any damage."""
    saves, passwords = _parsed(a, b), Passwords(a, b)
    for side, save in zip("ab", saves, strict=True):
        if save.is_cut_short:
            yield f"A frame in {side} never ends: the save is cut short or damaged, and paths may be wrong."
    for pair in _unequal_items(Frame(saves[0]), Frame(saves[1]), "", passwords, gaps):
        yield from _described(pair, passwords)


def unequal_leaves(a: bytes, b: bytes) -> Iterator[UnequalLeaf]:
    """Yield every leaf that differs, with each one of a frame that only one save has."""
    saves, passwords = _parsed(a, b), Passwords(a, b)
    for path, ours, i, theirs, j in _unequal_items(
        Frame(saves[0]), Frame(saves[1]), "", passwords, steady_gaps
    ):
        if i is not None and j is not None:
            yield UnequalLeaf(path)
        elif i is not None:
            yield from map(UnequalLeaf, _leaves_in(ours, i, path, passwords))
        elif j is not None:
            unranked = _RANK.sub("", path)
            for leaf in _leaves_in(theirs, j, path, passwords):
                yield UnequalLeaf(leaf, unranked + leaf.removeprefix(path))


def _parsed(a: bytes, b: bytes) -> list[Save]:
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(Save, (a, b)))


def _leaves_in(frame: Frame, index: int, path: str, passwords: Passwords) -> Iterator[str]:
    """Yield the paths of the leaves in an item, or its own path if nothing is in it."""
    if frame.kind(index) is not ItemKind.FRAME or not frame.body(index):
        yield path
        return
    inner = frame.enter(index)
    for child in range(len(inner.contents)):
        yield from _leaves_in(inner, child, f"{path}/{_lone_step(inner, child, passwords)}", passwords)


def _lone_step(frame: Frame, index: int, passwords: Passwords) -> str:
    """Return the step of an item that only one save has, whose name may be a misread password."""
    return HIDDEN if passwords.passes_for(frame.name(index)) else frame.step(index)


def _unequal_items(
    a: Frame, b: Frame, parent: str, passwords: Passwords, line_up: LineUp
) -> Iterator[_ItemPair]:
    """Yield the leaves that differ, the items that only one save has, and the frames that only one closes."""
    ours: Sequence[Any] = a.contents
    theirs: Sequence[Any] = b.contents
    if max(len(ours), len(theirs)) <= _FEW:
        ours, theirs = list(ours), list(theirs)
    for left, right in line_up(ours, theirs, None):
        for i, j in _counterparts(a, b, left, right):
            if i is None:
                assert j is not None
                yield _ItemPair(f"{parent}/{_lone_step(b, j, passwords)}", a, i, b, j)
            elif j is None:
                yield _ItemPair(f"{parent}/{_lone_step(a, i, passwords)}", a, i, b, j)
            elif ours[i] != theirs[j]:
                path, is_frame = f"{parent}/{a.step(i)}", a.kind(i) is ItemKind.FRAME
                if is_frame:
                    yield from _unequal_items(a.enter(i), b.enter(j), path, passwords, line_up)
                if not is_frame or a.span(i).stop - a.body(i).stop != b.span(j).stop - b.body(j).stop:
                    yield _ItemPair(path, a, i, b, j)


def _counterparts(a: Frame, b: Frame, left: range, right: range) -> Iterator[tuple[int | None, int | None]]:
    """Pair the items of a stretch that differs by their names and ids. One that only one save has is paired with None."""
    done_a = done_b = 0
    for only_a, only_b in gaps([a.identity(i) for i in left], [b.identity(j) for j in right]):
        yield from zip(left[done_a : only_a.start], right[done_b : only_b.start], strict=True)
        yield from ((left[i], None) for i in only_a)
        yield from ((None, right[j]) for j in only_b)
        done_a, done_b = only_a.stop, only_b.stop
    yield from zip(left[done_a:], right[done_b:], strict=True)


def _described(pair: _ItemPair, passwords: Passwords) -> Iterator[Difference | str]:
    """Yield how an item differs from its counterpart."""
    path, a, i, b, j = pair
    frame, index = (b, j) if i is None else (a, i)
    assert index is not None
    kind = frame.kind(index)
    if kind is ItemKind.UNPARSED:
        yield _UNPARSED
    if kind is ItemKind.FRAME and i is not None and j is not None:
        yield Difference(path, _ending(a, i), _ending(b, j))
    else:
        ours = _shown(a, i, passwords, counterpart=_leaf_value(b, j))
        theirs = _shown(b, j, passwords, counterpart=_leaf_value(a, i))
        yield Difference(path, *shorten(ours, theirs))


def _ending(frame: Frame, index: int) -> str:
    """Say whether an item that is a frame has its closing marker."""
    return "frame" if frame.span(index).stop > frame.body(index).stop else "frame with no end"


def _leaf_value(frame: Frame, index: int | None) -> bytes:
    """Return an item's value, which is empty if the item is missing or is no leaf."""
    return frame.value(index) if index is not None and frame.kind(index) is ItemKind.LEAF else b""


def _shown(frame: Frame, index: int | None, passwords: Passwords, counterpart: bytes) -> str | None:
    if index is None:
        return None
    if frame.kind(index) is not ItemKind.LEAF:
        return f"{frame.kind(index).value}, {len(frame.span(index)):,} bytes"
    name, value = frame.name(index), frame.value(index)
    return HIDDEN if passwords.within(name, value) else show(name, value, counterpart)


def read(data: bytes, path: str) -> dict[str, Value]:
    """Return the leaves that a path matches, each under its full path. Passwords are left out."""
    *parents, last = path.split("/")[1:]
    frames = _frames_at(Frame(Save(data)), parents)
    passwords = Passwords(data)
    return {
        where: decode(frame.value(index))
        for where, frame, index in _matches(frames, last, ItemKind.LEAF)
        if not passwords.within(frame.name(index), frame.value(index))
    }


def _frames_at(root: Frame, steps: list[str]) -> dict[str, Frame]:
    """Return the frames that these steps lead to, by their paths."""
    frames = {"": root}
    for step in steps:
        frames = {where: frame.enter(index) for where, frame, index in _matches(frames, step, ItemKind.FRAME)}
    return frames


def without_leaves(data: bytes, paths: Sequence[str]) -> Blanked:
    """Make each leaf or frame that a path matches a leaf of the same name, whose value is 0."""
    save = Save(data)
    if save.is_cut_short:
        raise ValueError("the save is cut short, so its paths may be wrong")
    root = Frame(save)
    names: dict[range, bytes] = {}
    for path in paths:
        *parents, last = path.rstrip("/").split("/")[1:]
        frames = _frames_at(root, parents)
        for kind in (ItemKind.LEAF, ItemKind.FRAME):
            names |= {
                frame.span(index): frame.name(index) for _, frame, index in _matches(frames, last, kind)
            }
    leaf_starts = save.starts[save.ends == 0]
    pieces, copied_to, left_out = [], 0, 0
    for span in sorted(names, key=lambda span: span.start):
        if span.start < copied_to:
            continue  # It lies in a frame that is left out already.
        head_size = 4 + len(names[span])
        pieces += [data[copied_to : span.start + head_size], bytes(4 + -head_size % 4)]
        copied_to = span.stop
        left_out += int(leaf_starts.searchsorted(span.stop) - leaf_starts.searchsorted(span.start))
    return Blanked(b"".join([*pieces, data[copied_to:]]), left_out, len(leaf_starts) - left_out)


def _matches(frames: dict[str, Frame], step: str, kind: ItemKind) -> Iterator[tuple[str, Frame, int]]:
    """Yield the path, the frame and the index of each item in these frames that one step of a path matches.

    A step that leaves out the id or the rank matches every item of its name.
    """
    wanted = _STEP.fullmatch(step)
    if not wanted:
        return
    name = wanted["name"].replace("~2", "[").replace("~1", "/").replace("~0", "~").encode(errors="replace")
    number = _wanted_id(wanted["id"])
    for parent, frame in frames.items():
        for index in frame.perhaps_named(name):
            if frame.kind(index) is not kind or name not in (frame.name(index), b"*"):
                continue
            if number is not None and number != frame.id(index):
                continue
            found = frame.step(index)
            ranked = found if "[#" in found else f"{found}[#0]"
            if ranked.endswith(wanted["rank"] or ""):
                yield f"{parent}/{found}", frame, index


def _wanted_id(written: str | None) -> int | None:
    """Return the id that a step asks for, or None if any will do."""
    if written is None or written == "*":
        return None
    return int(written, 16 if "x" in written else 10)
