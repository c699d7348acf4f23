"""Finds where two files differ, and reads the values at a path in one."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from twinrun.errors import UsageError
from twinrun.formats import binary, png, text
from twinrun.formats.base import Difference, Format, Value
from twinrun.formats.plugged import plugged_formats, secret_names
from twinrun.formats.wrapping import BODY, ENCODING, Content, is_framing, read_content, within
from twinrun.wording import count

__all__ = ["Difference", "FileDiff", "compare_files", "format_of", "formats_in", "read_leaves"]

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
    kind = format_of(left.inflated, right.inflated).name if BODY in left.parts else "archive"
    if left.stored == right.stored:
        return FileDiff(True, kind)
    if left.parts == right.parts:
        wrappings = " and ".join(dict.fromkeys((*left.wrappings, *right.wrappings)))
        note = f"Only the {wrappings} wrapping differs; the contents are identical."
        return FileDiff(False, kind, notes=(note,))

    listed: list[Difference] = []
    notes: dict[str, None] = {}  # A set that keeps its order.
    total = 0
    for found in _explain_parts(left, right):
        if isinstance(found, str):
            notes[found] = None
        elif total == MAX_COUNTED:
            notes[f"There are more than {MAX_COUNTED:,} differences; counting stopped there."] = None
            break
        else:
            total += 1
            if total <= MAX_LISTED:
                listed.append(found)
    return FileDiff(False, kind, tuple(listed), total, tuple(notes))


def _read_both(a: Path, b: Path) -> tuple[Content, Content]:
    """Read two files, side by side if they are large enough to repay the threads."""
    if not a.is_file() or a.stat().st_size < _WORTH_A_THREAD:
        return read_content(a), read_content(b)
    with ThreadPoolExecutor(2) as pool:
        contents = pool.map(read_content, (a, b))
        plugged_formats()  # The first look for plug-ins takes milliseconds, which pass while the files inflate.
        left, right = contents
    return left, right


def _explain_parts(left: Content, right: Content) -> Iterator[Difference | str]:
    """Yield the differences of each part in turn, with the part's name before their paths."""
    for problem in (*left.unopened, *right.unopened):
        yield f"{problem} It is compared as bytes."
    for opened, plain in ((left, right), (right, left)):
        if opened.wrappings and not plain.wrappings and opened.payload.keys() != {BODY}:
            yield f"Only {Path(opened.file).name} opens as an archive, so the files are compared as bytes."
            yield from binary.compare(left.stored, right.stored)
            return
        if opened.wrappings and not plain.wrappings and len(opened.parts) > 1:
            yield f"Only {Path(opened.file).name} holds whole {opened.wrappings[0]} data. The other may be cut short."
    for name in {**left.parts, **right.parts}:
        a, b = left.parts.get(name), right.parts.get(name)
        if a == b:
            continue
        if a is None or b is None or name.endswith(ENCODING):
            yield Difference(name or "(content)", _outline(name, a), _outline(name, b))
            continue
        for found in _explain(binary.FORMAT if is_framing(name) else format_of(a, b), a, b):
            if isinstance(found, Difference):
                yield replace(found, path=within(name, found.path))
            else:
                yield f"In {name}: {found}" if name else found


def _outline(name: str, part: bytes | None) -> str | None:
    if part is None:
        return None
    return part.decode() if name.endswith(ENCODING) else count(len(part), "byte")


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
    """Return the leaves that `path` matches, in file order, each under its full path. There may be none.

    In an archive, the path is looked for in every member.
    """
    if not path.startswith("/"):
        raise UsageError(
            f"{path!r} is not a leaf's path.", "Write it as `twinrun diff` prints it: /Frame/Leaf."
        )
    names = {step.partition("[")[0] for step in path.split("/")}
    if secrets := names.intersection(secret_names()):
        raise UsageError(
            f"{min(secrets)} is a password, which twinrun never reads out.", "Name another leaf."
        )
    payload = read_content(file).payload
    kinds = {name: format_of(part) for name, part in payload.items()}
    if not any(kind.read for kind in kinds.values()):
        raise UsageError(
            f"{file} has no leaves: its format is {kinds[BODY].name if BODY in kinds else 'archive'}.",
            "Name a save or a JSON file, give the probe a `decode` command, or plug in a format.",
        )
    leaves: dict[str, Value] = {}
    for name, kind in kinds.items():
        try:
            found = kind.read(payload[name], path) if kind.read else {}
        except UsageError as error:
            raise UsageError(
                f"Cannot read {path} in {within(str(file), name)}. {error.cause}", error.fix
            ) from None
        leaves |= {within(name, leaf): value for leaf, value in found.items()}
    return leaves


def formats_in(file: Path) -> list[Format]:
    """Return the format of a file, or of each member if it is an archive."""
    return [format_of(part) for part in read_content(file).payload.values()]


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
