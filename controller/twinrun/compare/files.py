"""Where two files differ, and the values at a path in one."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from twinrun.errors import UsageError
from twinrun.formats import binary, text
from twinrun.formats.base import SECRET, Difference, Format, Value
from twinrun.formats.wrapping import Content, read_content
from twinrun.sots.saves import format as saves_format

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

__all__ = ["Difference", "FileDiff", "compare_files", "read_leaves"]

MAX_LISTED = 1_000
MAX_COUNTED = 20_000
_WORTH_A_THREAD = 1 << 14


@dataclass(frozen=True)
class FileDiff:
    """`equal` is true only for identical bytes. `total` also counts the differences that are not listed."""

    equal: bool
    format: str
    differences: tuple[Difference, ...] = ()
    total: int = 0
    notes: tuple[str, ...] = ()


def compare_files(a: Path, b: Path) -> FileDiff:
    left, right = _read_both(a, b)
    kind = _format_of(left.inflated, right.inflated)
    if left.stored == right.stored:
        return FileDiff(True, kind.name)
    if left.inflated == right.inflated:
        return FileDiff(
            False, kind.name, notes=("Only the gzip wrapping differs; the contents are identical.",)
        )

    listed: list[Difference] = []
    notes: dict[str, None] = {}
    total = 0
    for found in _explain(kind, left.inflated, right.inflated):
        if isinstance(found, str):
            notes[found] = None
        elif total == MAX_COUNTED:
            notes[f"There are more than {MAX_COUNTED:,} differences; counting stopped there."] = None
            break
        else:
            total += 1
            if total <= MAX_LISTED:
                listed.append(found)
    return FileDiff(False, kind.name, tuple(listed), total, tuple(notes))


def _read_both(a: Path, b: Path) -> tuple[Content, Content]:
    """Read two files, side by side if they are large enough to repay the threads."""
    if not a.is_file() or a.stat().st_size < _WORTH_A_THREAD:
        return read_content(a), read_content(b)
    with ThreadPoolExecutor(2) as pool:
        left, right = pool.map(read_content, (a, b))
    return left, right


def read_leaves(file: Path, path: str) -> dict[str, Value]:
    """The leaves that `path` matches, in file order, each under its full path. Empty if there is none."""
    if not path.startswith("/"):
        raise UsageError(
            f"{path!r} is not a leaf's path.", "Write it as `twinrun diff` prints it: /Frame/Leaf."
        )
    if any(step.partition("[")[0] == SECRET for step in path.split("/")):
        raise UsageError(f"{SECRET} is a password, which twinrun never reads out.", "Name another leaf.")
    content = read_content(file).inflated
    kind = _format_of(content)
    if kind.read is None:
        raise UsageError(
            f"{file} has no leaves: its format is {kind.name}.",
            "Name a save or a JSON file, or plug in a format.",
        )
    try:
        return kind.read(content, path)
    except UsageError as error:
        raise UsageError(f"Cannot read {path} in {file}. {error.cause}", error.fix) from None


def _explain(kind: Format, a: bytes, b: bytes) -> Iterator[Difference | str]:
    """Contents that differ always get a difference, even from a format that sees none."""
    explained = False
    for found in kind.compare(a, b):
        explained |= isinstance(found, Difference)
        yield found
    if not explained:
        yield f"The files differ in a way that the {kind.name} format does not name, so bytes are compared."
        yield from binary.compare(a, b)


def _format_of(*contents: bytes) -> Format:
    # Saves come first, so that no other format is ever handed a password.
    saves = list(map(saves_format.recognises, contents))
    if all(saves):
        return saves_format.FORMAT
    if any(saves):
        return binary.FORMAT
    for kind in _plugged_in():
        if all(map(kind.recognises, contents)):
            return kind
    if all(map(text.looks_like_json, contents)):
        return _built_in("json_keys")
    return text.FORMAT if all(map(text.recognises, contents)) else binary.FORMAT


def _built_in(module: str) -> Format:
    """Its libraries are imported only for the files that need them."""
    return import_module(f"twinrun.formats.{module}").FORMAT  # type: ignore[no-any-return]


@cache
def _entry_points(search_path: tuple[str, ...]) -> "EntryPoints":
    """Return the formats that packages offer. Finding them takes milliseconds, so it is done once for a `sys.path`."""
    from importlib.metadata import entry_points

    return entry_points(group="twinrun.formats")


def _plugged_in() -> Iterator[Format]:
    for entry in _entry_points(tuple(sys.path)):
        fix = "Repair or uninstall the package that provides it."
        try:
            kind = entry.load()
        except Exception as error:
            raise UsageError(
                f"The format {entry.name} ({entry.value}) does not load: {error}", fix
            ) from error
        if not isinstance(kind, Format):
            raise UsageError(
                f"The format {entry.name} ({entry.value}) is not a twinrun.formats.base.Format.", fix
            )
        yield kind
