"""Reads YAML as people type it: every scalar stays text for the model to convert, and errors name the line."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from twinrun.errors import UsageError, suggest

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000

Key = tuple[str | int, ...]
"""The way to one value in a document, such as `("hooks", "seed", "pin", 0)`."""
M = TypeVar("M", bound=BaseModel)


class Model(BaseModel):
    """Base of everything that users write: frozen, and strict about keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        """Expand a shorthand, refuse an unknown key with a suggestion, and leave out keys that have no value."""
        data = cls.shorthand(data)
        if not isinstance(data, dict):
            return data
        known = [info.alias or name for name, info in cls.model_fields.items()]
        for key in data:
            if key not in known:
                raise MisplacedError(key, f"unknown key {key!r}. {suggest(key, known)}")
        return {key: value for key, value in data.items() if value is not None}

    @classmethod
    def shorthand(cls, data: Any) -> Any:
        """Expand a short way of writing this model into its mapping."""
        return data


class MisplacedError(ValueError):
    """A fault that a model finds in one of its keys."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


@dataclass(frozen=True)
class Document:
    """Plain data, and the file and line on which each part of it was written."""

    data: Any
    lines: dict[Key, str] = field(default_factory=dict)

    def where(self, *key: str | int) -> str:
        """Return `FILE:LINE` for the deepest part of `key` that was written. Parts that a shorthand implies are
        skipped.
        """
        found: Key = ()
        for part in key:
            if (*found, part) in self.lines:
                found = (*found, part)
        return self.lines[found]

    def validate(self, model: type[M]) -> M:
        """Convert the data to a model. Its first fault is reported with its line."""
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            first = error.errors()[0]
            key, cause = first["loc"], first.get("ctx", {}).get("error")
            message = str(cause) if cause else _PLAIN.get(first["type"], first["msg"])
            # Pydantic adds parts that nobody wrote: a union's tag, and a mark for a fault in a mapping's key.
            name = ".".join(str(part) for part in key if not str(part).startswith("(") and part != "[key]")
            if isinstance(cause, MisplacedError):
                key = (*key, cause.key)
            if name:
                message = f"{name}: {message}"
            raise UsageError(f"{self.where(*key)}: {message}", "Correct it and run again.") from None


_PLAIN = {
    "missing": "this key is required",
    "tuple_type": "expected a list, such as [a, b]",
    "model_type": "expected keys and values, such as {key: value}",
    "dict_type": "expected keys and values, such as {key: value}",
    "string_type": "expected text; put it in single quotes if it holds brackets, braces or a colon",
}
"""Plainer words for pydantic's commonest errors."""


def read(path: Path) -> Document:
    """Read a YAML file as lists, mappings and text."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    if len(content) > MAX_BYTES:
        raise UsageError(f"{path} is larger than {MAX_BYTES} bytes.", "Check that it is the file you meant.")
    try:
        root = yaml.compose(content, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        raise _not_yaml(path, error) from None
    except yaml.YAMLError:
        raise UsageError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    except RecursionError:
        raise UsageError(f"{path} nests deeper than {MAX_DEPTH} levels.", "Flatten it.") from None
    lines: dict[Key, str] = {(): f"{path}:1"}
    data = _convert(root, (), path, lines) if root else None
    return Document(data or {}, lines)


def embedded(text: str, where: str) -> Document:
    """Read YAML that was written inside a value, whose file and line are `where`."""
    lines: dict[Key, str] = {}
    try:
        root = yaml.compose(text, yaml.SafeLoader)
        data = _convert(root, (), Path(where.rpartition(":")[0]), lines) if root else None
    except yaml.YAMLError:
        raise UsageError(f"{where}: {text!r} is not valid YAML.", "Check its quotes and brackets.") from None
    return Document(data, dict.fromkeys(lines, where))


def load(path: Path, model: type[M]) -> M:
    return read(path).validate(model)


_BACKSLASH = "In double quotes a backslash starts an escape: put Windows paths in single quotes."
_MANGLED = set("\0\a\b\v\f\x85\xa0\u2028\u2029")
"""What YAML makes of a backslash and a letter in double quotes, as in a Windows path. Nobody means these."""
_STRAY = {
    "\t": "Indent with spaces, not tabs.",
    "`": "Remove the Markdown fence, or put text that starts with a backtick in single quotes.",
}


def _not_yaml(path: Path, error: yaml.MarkedYAMLError) -> UsageError:
    """Return the error for text that does not parse, with the likeliest fix."""
    mark = error.problem_mark or error.context_mark
    assert mark
    assert mark.buffer
    fix = _STRAY.get(mark.buffer[mark.pointer or 0], "Check the indentation, quotes and brackets.")
    if "alias" in f"{error.context} {error.problem}":
        fix = "Put text that starts with * in single quotes. If it is an alias, define its anchor above it."
    if "double-quoted" in str(error.context):
        fix = _BACKSLASH
    # Text pasted from a page has these, and the parser often stumbles only on the line after.
    for number, line in enumerate(mark.buffer.splitlines()[: mark.line + 1], 1):
        if number >= mark.line and "\xa0" in line:
            fix = f"Line {number} has a no-break space, which YAML takes for a letter. Type a plain one."
    cause = ", ".join(filter(None, [error.context, error.problem]))
    return UsageError(f"{path}:{mark.line + 1}: not valid YAML: {cause}.", fix)


def _convert(node: yaml.Node, key: Key, path: Path, lines: dict[Key, str]) -> Any:
    """Return a node as plain data, and add the line of each of its parts to `lines`."""
    here = f"{path}:{node.start_mark.line + 1}"
    if len(key) > MAX_DEPTH or len(lines) > MAX_VALUES:
        raise UsageError(
            f"{here}: more than {MAX_DEPTH} levels or {MAX_VALUES} values.", "Simplify the file."
        )
    lines.setdefault(key, here)
    if isinstance(node, yaml.SequenceNode):
        return [_convert(item, (*key, index), path, lines) for index, item in enumerate(node.value)]
    if isinstance(node, yaml.MappingNode):
        return _mapping(node, key, path, lines)
    text: str = node.value
    if isinstance(node, yaml.ScalarNode) and node.style == '"':
        # "C:\temp\new" is valid YAML, but holds a tab and a line break.
        drive_path = text[1:2] == ":" and any(letter < " " for letter in text[2:3] + text[3:-1])
        if drive_path or _MANGLED.intersection(text):
            raise UsageError(f"{here}: {text!r} holds a control character.", _BACKSLASH)
    return None if node.tag.endswith(":null") and not text else text


_Pair = tuple[yaml.Node, yaml.Node]


def _is_plain(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.style is None


def _is_open(text: str) -> bool:
    """Return whether text ends inside brackets."""
    text = re.sub(r"\boperator\s*(->|<=>|<<?|>>?)", "", text)
    return text.count("(") > text.count(")") or text.count("<") > text.count(">")


def _rejoined(pairs: list[_Pair]) -> list[_Pair]:
    """Undo YAML's splitting of `{at: roll(int, int)}` at the comma, which makes a key of `int)`."""
    joined: list[_Pair] = []
    for name, value in pairs:
        is_bare_key = _is_plain(name) and _is_plain(value) and not value.value
        if is_bare_key and joined and _is_plain(previous := joined[-1][1]) and _is_open(previous.value):
            text = f"{previous.value}, {name.value}"
            joined[-1] = (
                joined[-1][0],
                yaml.ScalarNode(previous.tag, text, previous.start_mark, name.end_mark),
            )
        else:
            joined.append((name, value))
    return joined


def _mapping(node: yaml.MappingNode, key: Key, path: Path, lines: dict[Key, str]) -> dict[str, Any]:
    """Convert a mapping. A repeated key is refused, and `<<` merges another mapping in beneath this one."""
    result: dict[str, Any] = {}
    merged: dict[str, Any] = {}
    for name, value in _rejoined(node.value):
        here = f"{path}:{name.start_mark.line + 1}"
        if not isinstance(name, yaml.ScalarNode):
            raise UsageError(f"{here}: a key must be plain text.", "Put text with braces in single quotes.")
        if name.tag.endswith(":merge") and isinstance(value, yaml.MappingNode):
            merged |= _convert(value, (*key, "<<"), path, lines)
            continue
        if name.value in result:
            raise UsageError(
                f"{here}: the key {name.value!r} is repeated (first at {lines[*key, name.value]}).",
                "Keep one of them.",
            )
        lines[*key, name.value] = here
        result[name.value] = _convert(value, (*key, name.value), path, lines)
    return merged | result
