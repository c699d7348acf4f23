"""Adds an entry to the text of the guests file, or takes one out, and keeps what the user wrote around it.

The edits are made on ruamel.yaml's nodes and not on loaded values, so `022` and `on` stay the text that they are.
"""

import io
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import CommentMark
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode
from ruamel.yaml.serializer import Serializer
from ruamel.yaml.tokens import CommentToken

_AFTER, _BEFORE, _AT_END = 0, 1, 2
"""Where a node's `comment` holds the comment that follows the node, those above it, and those that end the file."""


def with_entry(text: str, entry: str) -> str:
    """Return the text with `entry`, which is a YAML mapping with one key, at its end."""
    root = _yaml().compose(text)
    if not isinstance(root, MappingNode):  # The file holds nothing but comments.
        return "".join(f"{line}\n" for line in text.splitlines() if line.strip() != "...") + entry
    root.value += _yaml().compose(entry).value
    root.flow_style = False
    return _text_of(root)


def without_entry(text: str, name: str) -> str:
    """Return the text without the entry of this name. The comments above and below the entry stay."""
    root = _yaml().compose(text)
    index = next((index for index, (key, _) in enumerate(root.value) if key.value == name), None)
    if index is None:
        return text
    key, value = root.value.pop(index)
    kept = _comments_above(key) + _take_comments_below(key, value)
    if not root.value:
        return _comments_above(root) + kept + _comments_at_end(root)
    if index == len(root.value):
        return _text_of(root) + kept
    following = root.value[index][0]
    if above := kept + _comments_above(following):
        lines = [CommentToken(line, CommentMark(0)) for line in above.splitlines(keepends=True)]
        following.comment = [None, lines]
    return _text_of(root)


def _comments_above(node: Node) -> str:
    return _joined(node.comment[_BEFORE] if node.comment else None)


def _comments_at_end(root: Node) -> str:
    if not root.comment or len(root.comment) <= _AT_END:
        return ""
    return _joined(root.comment[_AT_END])


def _joined(tokens: list[CommentToken] | None) -> str:
    return "".join(token.value for token in tokens or ())


def _take_comments_below(key: Node, value: Node) -> str:
    """Return the comment lines between this entry and the next, which the library hangs on the entry's last value."""
    last = value
    while isinstance(last, MappingNode | SequenceNode) and last.value and not last.flow_style:
        last = last.value[-1][1] if isinstance(last, MappingNode) else last.value[-1]
    is_alias = last.start_mark.index < key.start_mark.index
    if is_alias or not last.comment or not (token := last.comment[_AFTER]):
        return ""
    last.comment = None  # An alias may bring this node back.
    lines: str = token.value
    if lines.startswith("#") and token.column == 0:
        return lines
    return lines.partition("\n")[2]  # The first line is the rest of the entry's own.


class _KeepingAnchors(Serializer):
    def generate_anchor(self, node: Any) -> Any:
        return node.anchor or super().generate_anchor(node)


def _yaml() -> YAML:
    yaml = YAML()
    yaml.Serializer = _KeepingAnchors
    yaml.preserve_quotes = True
    yaml.width = 1 << 20
    return yaml


def _text_of(root: Node) -> str:
    text = io.StringIO()
    _yaml().serialize(root, text)
    return text.getvalue()
