"""What every format provides, built in or plugged in through the `twinrun.formats` entry points."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from twinrun.formats.align import common_run

Value = bool | int | float | str | bytes | None

HIDDEN = "(hidden)"
"""What a difference shows in place of a secret."""
SHOWN_CHARACTERS = 200


@dataclass(frozen=True)
class Difference:
    """One place where two files differ. A side is display text, or None where it lacks the place."""

    path: str
    a: str | None
    b: str | None


class UnequalLeaf(NamedTuple):
    """A leaf that two files do not have alike. An empty frame, object or array counts as a leaf."""

    path: str
    added_as: str | None = None
    """For a leaf that only the second file has, a name that does not depend on its position among its siblings."""


class Blanked(NamedTuple):
    """A file with one and the same value in place of each leaf or frame that is left out."""

    content: bytes
    left_out: int
    kept: int
    """These two count leaves."""


@dataclass(frozen=True)
class Format:
    """A kind of file. Its functions get whole contents, already inflated.

    `compare` yields differences in file order, and any text as a note. It only explains: whether two
    files are equal is decided from their bytes. `read` gives the leaves that a path matches.
    """

    name: str
    recognises: Callable[[bytes], bool]
    compare: Callable[[bytes, bytes], Iterator[Difference | str]]
    read: Callable[[bytes, str], dict[str, Value]] | None = None
    secrets: tuple[str, ...] = ()
    """The names of the leaves that hold passwords. The format hides them itself, and JSON, text and bytes then do too."""
    untyped: bool = False
    """Whether the types of the leaves are only the reader's guess, so that a value is equal to any with its bits."""
    unequal_leaves: Callable[[bytes, bytes], Iterator[UnequalLeaf]] | None = None
    """Yields every leaf that differs, with each one inside an added or missing part, for a score.

    Without it, each difference that `compare` yields counts as one leaf.
    """
    without_leaves: Callable[[bytes, Sequence[str]], Blanked] | None = None
    """Blanks what lies at or under these paths, for a probe's `leave_out`. Without it, files are compared whole."""


def shorten(a: str | None, b: str | None) -> tuple[str | None, str | None]:
    """Return both texts cut to a readable length, around the first character that differs."""
    start = 0
    if a and b:
        start = max(0, common_run(a, b, 0, 0) - SHOWN_CHARACTERS // 4)
    return _excerpt(a, start), _excerpt(b, start)


def _excerpt(text: str | None, start: int) -> str | None:
    if text is None or len(text) <= SHOWN_CHARACTERS:
        return text
    end = start + SHOWN_CHARACTERS
    before = "..." if start > 0 else ""
    after = "..." if end < len(text) else ""
    return before + text[start:end] + after


def escape(name: str) -> str:
    """Return a name as one step of a path, spelled as in a JSON Pointer."""
    return name.replace("~", "~0").replace("/", "~1")
