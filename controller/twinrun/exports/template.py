"""Renders the user's own text format, which is a Jinja2 template over the JSON export, in a sandbox."""

import contextlib
import functools
import struct
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast

import jinja2
from jinja2 import meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from twinrun.errors import UsageError
from twinrun.exports.unknown import MARK, Absent, UnknownValue, is_unknown, marked, raw

UNKNOWN = "?"
MAX_TEMPLATE = 1 << 20
_FIX = "Correct the template. `twinrun export CAPTURE` prints what it can use."
_KEEP_TEXT = frozenset(
    {"capitalize", "center", "e", "escape", "format", "indent", "join", "ljust", "lower", "lstrip", "replace"}
    | {"rjust", "rstrip", "safe", "string", "strip", "title", "trim", "upper"}
)
"""The filters and methods that leave an unknown part of a text in its place."""
_FILTERS_OF_UNKNOWNS = frozenset({"d", "default", "format"})
_TESTS_OF_UNKNOWNS = frozenset({"defined", "undefined"})
"""These filters and tests give a true answer for an unknown value, so they need no guard."""


class _Sandbox(ImmutableSandboxedEnvironment):
    """A sandbox in which no filter, test, comparison or look-up makes a value out of an unknown one."""

    def __init__(self) -> None:
        super().__init__(
            undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
        )
        self.filters |= {"hex": _hex, "bits": _bits}
        for name in self.filters.keys() - _FILTERS_OF_UNKNOWNS:
            self.filters[name] = _guarded_filter(self.filters[name], keeps_text=name in _KEEP_TEXT)
        for name in self.tests.keys() - _TESTS_OF_UNKNOWNS:
            self.tests[name] = _guarded_test(cast("Callable[..., Any]", self.tests[name]))
        self.filters |= {"raw": raw, "operand": _operand}
        self.tests["known"] = lambda value: not is_unknown(value)

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Look up `obj.attribute`.

        A field named `items` or `values` means the field, and not the method of a mapping.
        """
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        if attribute not in _KEEP_TEXT:
            obj = _operand(obj)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if is_unknown(argument):
            return UnknownValue()
        return super().getitem(_operand(obj), argument)


def _guarded_filter(function: Callable[..., Any], *, keeps_text: bool) -> Callable[..., Any]:
    """Wrap a filter, so that its result is unknown if an argument is."""

    @functools.wraps(function)
    def guarded(*arguments: Any, **named: Any) -> Any:
        for argument in (*arguments, *named.values()):
            if isinstance(argument, UnknownValue):
                return type(argument)()  # What is made of a null is still a null.
            if is_unknown(argument) and not keeps_text:
                return UnknownValue()
        return function(*arguments, **named)

    return guarded


def _guarded_test(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a test, so that its result is unknown if an argument is. A null can be tested, as it is known to be absent."""

    @functools.wraps(function)
    def guarded(*arguments: Any, **named: Any) -> Any:
        for argument in (*arguments, *named.values()):
            if is_unknown(argument) and not isinstance(argument, Absent):
                return UnknownValue()
        return function(*arguments, **named)

    return guarded


def _operand(value: Any) -> Any:
    """Return the value to operate on.

    Text with an unknown part is unknown as a whole once it is compared or taken apart.
    """
    return UnknownValue() if isinstance(value, str) and is_unknown(value) else value


def _guard_operands(tree: nodes.Template) -> None:
    """Pass the operands of comparisons and slices through `operand`, since Jinja2 leaves those to Python."""

    def guarded(node: nodes.Expr) -> nodes.Expr:
        return nodes.Filter(
            node, "operand", [], [], None, None, lineno=node.lineno, environment=tree.environment
        )

    for comparison in list(tree.find_all((nodes.Compare, nodes.Operand))):
        assert isinstance(comparison, nodes.Compare | nodes.Operand)
        comparison.expr = guarded(comparison.expr)
    for item in list(tree.find_all(nodes.Getitem)):
        item.node = guarded(item.node)


def _hex(value: int, digits: int = 8) -> str:
    return f"{value:#0{digits + 2}x}"


def _bits(value: float) -> int:
    """Return the bits of a number as a 32-bit float."""
    return int.from_bytes(struct.pack("<f", value), "little")


class Template:
    """A template's file, compiled once for any number of exports."""

    def __init__(self, path: Path) -> None:
        self._path = path
        environment, source = _Sandbox(), _read(path)
        with self._blamed():
            tree = environment.parse(source)
            self.names = meta.find_undeclared_variables(tree)
            """The keys of the export that it reads."""
            _guard_operands(tree)
            self._compiled = environment.from_string(tree)

    def fill(self, document: dict[str, Any]) -> str:
        with self._blamed():
            return self._compiled.render(marked(document)).replace(MARK, UNKNOWN)

    @contextlib.contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # A template is a program, and can fail in any way.
            message = getattr(error, "message", None) or error
            raise UsageError(f"{self._path}:{_line_of(error)}: {message}", _FIX) from None


def render(path: Path, document: dict[str, Any]) -> str:
    """Fill the template in a file from the JSON export. It must not hide that a run was pinned."""
    template = Template(path)
    text = template.fill(document)
    if document["pinned"] and template.names.isdisjoint(("pinned", "arm", "pins")):
        raise UsageError(
            f"The run is pinned, and {path} would not say so.",
            "Add a line such as `{% if pinned %}# pinned run{% endif %}`.",
        )
    return text


def _line_of(error: Exception) -> int | None:
    """Return the template's line that an error comes from. A syntax error knows it, and any other has it in its trace."""
    if isinstance(error, jinja2.TemplateSyntaxError):
        return error.lineno
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "<template>"]
    return frames[-1].lineno if frames else 1


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            source = file.read(MAX_TEMPLATE + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    if len(source) > MAX_TEMPLATE:
        raise UsageError(
            f"{path} is longer than {MAX_TEMPLATE} characters.", "Check that it is the file you meant."
        )
    return source
