"""Finds where two files differ, and reads the values at a path in one."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from twinrun.errors import UsageError
from twinrun.formats import binary, png, text
from twinrun.formats.base import Difference, Format, Value
from twinrun.formats.plugged import plugged_formats, secret_names
from twinrun.formats.wrapping import Content, read_content

__all__ = ["Difference", "FileDiff", "compare_files", "format_of", "read_leaves"]

MAX_LISTED = 1_000
MAX_COUNTED = 20_000
_WORTH_A_THREAD = 1 << 14


@dataclass(frozen=True)
class FileDiff:
    """How two files differ."""

    equal: bool
    """This is true only for identical bytes."""
    format: str
    differences: tuple[Difference, ...] = ()
    total: int = 0
    """The number of differences, with those that are not listed."""
    notes: tuple[str, ...] = ()


def compare_files(a: Path, b: Path) -> FileDiff:
    """Compare two files by their bytes, and let their format say where they differ."""
    return compare_contents(*_read_both(a, b))


def compare_contents(left: Content, right: Content) -> FileDiff:
    """Compare what two files hold."""
    kind = format_of(left.inflated, right.inflated)
    if left.stored == right.stored:
        return FileDiff(True, kind.name)
    if left.inflated == right.inflated:
        return FileDiff(
            False, kind.name, notes=("Only the gzip wrapping differs; the contents are identical.",)
        )

    listed: list[Difference] = []
    notes: dict[str, None] = {}  # A set that keeps its order.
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
        contents = pool.map(read_content, (a, b))
        plugged_formats()  # The first look for plug-ins takes milliseconds, which pass while the files inflate.
        left, right = contents
    return left, right


def _explain(kind: Format, a: bytes, b: bytes) -> Iterator[Difference | str]:
    """Yield what a format says of two contents that differ. If it names no difference, compare their bytes."""
    explained = False
    for found in kind.compare(a, b):
        if isinstance(found, Difference):
            explained = True
        yield found
    if not explained:
        yield f"The files differ in a way that the {kind.name} format does not name, so bytes are compared."
        yield from binary.compare(a, b)


def read_leaves(file: Path, path: str) -> dict[str, Value]:
    """Return the leaves that `path` matches, in file order, each under its full path. There may be none."""
    if not path.startswith("/"):
        raise UsageError(
            f"{path!r} is not a leaf's path.", "Write it as `twinrun diff` prints it: /Frame/Leaf."
        )
    names = {step.partition("[")[0] for step in path.split("/")}
    if secrets := names.intersection(secret_names()):
        raise UsageError(
            f"{min(secrets)} is a password, which twinrun never reads out.", "Name another leaf."
        )
    content = read_content(file).inflated
    kind = format_of(content)
    if kind.read is None:
        raise UsageError(
            f"{file} has no leaves: its format is {kind.name}.",
            "Name a save or a JSON file, or plug in a format.",
        )
    try:
        return kind.read(content, path)
    except UsageError as error:
        raise UsageError(f"Cannot read {path} in {file}. {error.cause}", error.fix) from None


def format_of(*contents: bytes) -> Format:
    """Return the first format that recognises all these contents: a plugged-in one, PNG, JSON, text, or bytes."""
    for kind in plugged_formats():
        recognised = [kind.recognises(content) for content in contents]
        if all(recognised):
            return kind
        if kind.secrets and any(recognised):
            return binary.FORMAT  # No other plug-in is handed a file that holds passwords.
    if all(map(png.FORMAT.recognises, contents)):
        return png.FORMAT
    if all(map(text.looks_like_json, contents)):
        from twinrun.formats import json_keys  # Only JSON needs msgspec.

        return json_keys.FORMAT
    if all(map(text.recognises, contents)):
        return text.FORMAT
    return binary.FORMAT
