"""Takes declared leaves out of JSON, or of JSON Lines, and keeps every other byte as it is."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from dataclasses import dataclass

from twinrun.formats.base import Blanked, escape
from twinrun.formats.leaf_paths import leaf_pattern

_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[{}\[\],:]|[^\s{}\[\],:"]++|"', re.DOTALL)
_BLANK = b'"(left out)"'
_CLOSERS = {b"{": b"}", b"[": b"]"}


@dataclass
class _Container:
    """An object or an array that has been opened, and not yet closed."""

    path: str
    closer: bytes
    key: str | None = None
    """The key of the member that is being read. It is None where an object's next key is due."""
    index: int = 0

    def path_of_value(self) -> str:
        return f"{self.path}/{self.index if self.closer == b']' else escape(self.key or '')}"


def without_leaves(data: bytes, paths: Sequence[str]) -> Blanked:
    """Put one and the same text in place of each value that is left out. Raise ValueError if the data is not JSON."""
    _require_json(data)
    patterns = list(map(leaf_pattern, paths))
    pieces: list[bytes] = []
    copied_to = left_out = kept = 0
    opened: list[_Container] = []
    blank_depth = None
    """While a container that is left out is being passed over, how many others were open around it."""
    for token in _TOKEN.finditer(data, len(BOM_UTF8) if data.startswith(BOM_UTF8) else 0):
        text, inner = token[0], opened[-1] if opened else None
        if text == b":":
            continue
        if inner and text == b",":
            inner.key, inner.index = None, inner.index + 1
            continue
        if inner and text == inner.closer:
            opened.pop()
        elif inner and inner.closer == b"}" and inner.key is None:
            inner.key = json.loads(text)
            continue
        else:
            path = inner.path_of_value() if inner else ""
            if blank_depth is None and any(pattern.match(path) for pattern in patterns):
                blank_depth = len(opened)
                pieces += [data[copied_to : token.start()], _BLANK]
            if text in _CLOSERS:
                opened.append(_Container(path, _CLOSERS[text]))
            elif blank_depth is None:
                kept += 1
            else:
                left_out += 1
        if blank_depth == len(opened):
            blank_depth, copied_to = None, token.end()
    return Blanked(b"".join([*pieces, data[copied_to:]]), left_out, kept)


def _require_json(data: bytes) -> None:
    """Raise ValueError unless the data is one document, or one on each line. A file that was cut short is neither."""
    try:
        try:
            json.loads(data, parse_int=str)
        except ValueError:
            for line in filter(bytes.strip, data.splitlines()):
                json.loads(line, parse_int=str)
    except RecursionError:
        raise ValueError("it nests too deeply") from None
