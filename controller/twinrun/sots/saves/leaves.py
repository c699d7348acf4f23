"""Compares saves leaf by leaf, and reads leaves by path."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from twinrun.formats.align import gaps
from twinrun.formats.base import HIDDEN, Difference, Value, shorten
from twinrun.sots.saves.heads import Save
from twinrun.sots.saves.items import Frame, Kind
from twinrun.sots.saves.values import Passwords, decode, show

_UNPARSED = "Part of a save could not be parsed and was compared as bytes."
_FEW = 256
"""Up to so many items, a plain list is quicker to line up."""
_STEP = re.compile(r"(?P<name>[^\[]*)(\[(?P<id>-?\d{1,10}|0x[0-9a-fA-F]{1,8}|\*)\])?(?P<rank>\[#\d+\])?")


def compare(a: bytes, b: bytes) -> Iterator[Difference | str]:
    with ThreadPoolExecutor(2) as pool:
        saves = list(pool.map(Save, (a, b)))
    for side, save in zip("ab", saves, strict=True):
        if save.is_cut_short:
            yield f"A frame in {side} never ends: the save is cut short or damaged, and paths may be wrong."
    yield from _compare(Frame(saves[0]), Frame(saves[1]), "", Passwords(a, b))


def _compare(a: Frame, b: Frame, path: str, passwords: Passwords) -> Iterator[Difference | str]:
    few = max(len(a.contents), len(b.contents)) <= _FEW
    contents_a, contents_b = (list(each.contents) if few else each.contents for each in (a, b))
    for left, right in gaps(contents_a, contents_b):
        for i, j in _pairs(a, b, left, right):
            if i is not None and j is not None and contents_a[i] == contents_b[j]:
                continue
            frame, index = (a, i) if i is not None else (b, j)
            assert index is not None
            hide = None in (i, j) and passwords.passes_for(frame.name(index))
            where = f"{path}/{HIDDEN if hide else frame.step(index)}"
            if frame.kind(index) is Kind.UNPARSED:
                yield _UNPARSED
            if i is not None and j is not None and a.kind(i) is Kind.FRAME:
                yield from _compare(a.enter(i), b.enter(j), where, passwords)
                if a.span(i).stop - a.body(i).stop != b.span(j).stop - b.body(j).stop:
                    yield Difference(where, _ending(a, i), _ending(b, j))
            else:
                sides = _show(a, i, passwords, _value(b, j)), _show(b, j, passwords, _value(a, i))
                yield Difference(where, *shorten(*sides))


def _pairs(a: Frame, b: Frame, left: range, right: range) -> Iterator[tuple[int | None, int | None]]:
    """Within a stretch that differs, items of one name and id are the same item, changed."""
    done_a = done_b = 0
    unmatched = list(gaps([a.identity(i) for i in left], [b.identity(j) for j in right]))
    for only_a, only_b in [*unmatched, (range(len(left), len(left)), range(len(right), len(right)))]:
        yield from zip(left[done_a : only_a.start], right[done_b : only_b.start], strict=True)
        yield from ((left[i], None) for i in only_a)
        yield from ((None, right[j]) for j in only_b)
        done_a, done_b = only_a.stop, only_b.stop


def _ending(frame: Frame, index: int) -> str:
    return "frame" if frame.span(index).stop > frame.body(index).stop else "frame with no end"


def _value(frame: Frame, index: int | None) -> bytes:
    return frame.value(index) if index is not None and frame.kind(index) is Kind.LEAF else b""


def _show(frame: Frame, index: int | None, passwords: Passwords, counterpart: bytes) -> str | None:
    if index is None:
        return None
    if frame.kind(index) is not Kind.LEAF:
        return f"{frame.kind(index).value}, {len(frame.span(index)):,} bytes"
    value = frame.value(index)
    return (
        HIDDEN if passwords.within(frame.name(index), value) else show(frame.name(index), value, counterpart)
    )


def read(data: bytes, path: str) -> dict[str, Value]:
    *parents, last = path.split("/")[1:]
    frames = {"": Frame(Save(data))}
    for step in parents:
        frames = {where: frame.enter(index) for where, frame, index in _matches(frames, step, Kind.FRAME)}
    passwords = Passwords(data)
    return {
        where: decode(frame.value(index))
        for where, frame, index in _matches(frames, last, Kind.LEAF)
        if not passwords.within(frame.name(index), frame.value(index))
    }


def _matches(frames: dict[str, Frame], step: str, kind: Kind) -> Iterator[tuple[str, Frame, int]]:
    """A step that leaves out the id or the index matches every item of its name."""
    wanted = _STEP.fullmatch(step)
    if not wanted:
        return
    name = wanted["name"].replace("~2", "[").replace("~1", "/").replace("~0", "~").encode(errors="replace")
    number = None if wanted["id"] in (None, "*") else int(wanted["id"], 16 if "x" in wanted["id"] else 10)
    for parent, frame in frames.items():
        for index in frame.perhaps_named(name):
            if (
                frame.kind(index) is kind
                and name in (frame.name(index), b"*")
                and number in (None, frame.id(index))
            ):
                found = frame.step(index)
                ranked = found if "[#" in found else f"{found}[#0]"
                if ranked.endswith(wanted["rank"] or ""):
                    yield f"{parent}/{found}", frame, index
