"""The user's own text format: a Jinja2 template over the JSON export, in a sandbox."""

import struct
import traceback
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from twinrun.errors import UsageError

UNKNOWN = "?"
MAX_TEMPLATE = 1 << 20
_FIX = "Correct the template. `twinrun export CAPTURE` prints what it can use."


def _is_unknown(value: Any) -> bool:
    return value is None or (isinstance(value, dict) and not value.keys().isdisjoint(("gap", "unknown")))


class _Unknown:
    """Prints as `?` however a template reaches into it, so that it can never pass for a value or an empty list."""

    def __init__(self, source: Any) -> None:
        self._source = source

    def __str__(self) -> str:
        return UNKNOWN

    __repr__ = __str__

    def __format__(self, _: str) -> str:
        return UNKNOWN

    def __bool__(self) -> bool:
        if self._source is not None:
            raise ValueError(
                "an unknown value is neither true nor false: test it with `is known`, or use `| raw`"
            )
        return False

    def __iter__(self) -> Any:
        return iter([self])

    def __getitem__(self, _: object) -> "_Unknown":
        return _Unknown(None)


class _Environment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """A field named `items` or `values` means the field, and not the method of a mapping."""
        return (
            obj[attribute] if isinstance(obj, dict) and attribute in obj else super().getattr(obj, attribute)
        )


def _marked(value: Any) -> Any:
    if _is_unknown(value):
        return _Unknown(value)
    if isinstance(value, dict):
        return {key: _marked(each) for key, each in value.items()}
    return list(map(_marked, value)) if isinstance(value, list) else value


def _raw(value: Any) -> Any:
    """What was recorded of a field whose meaning is unknown."""
    if isinstance(value, _Unknown) and isinstance(value._source, dict) and "unknown" in value._source:
        return _marked(value._source["unknown"])
    return list(map(_raw, value)) if isinstance(value, list) else value


def _hex(value: Any, digits: int = 8) -> Any:
    return value if isinstance(value, _Unknown) else f"{value:#0{digits + 2}x}"


def _bits(value: Any) -> Any:
    return value if isinstance(value, _Unknown) else int.from_bytes(struct.pack("<f", value), "little")


def render(path: Path, document: dict[str, Any]) -> str:
    environment = _Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    environment.filters |= {"raw": _raw, "hex": _hex, "bits": _bits}
    environment.tests["known"] = lambda value: not isinstance(value, _Unknown)
    source = _read(path)
    try:
        used = meta.find_undeclared_variables(environment.parse(source))
        text = environment.from_string(source).render(_marked(document))
    except Exception as error:  # A template is a program, and can fail in any way.
        frames = [
            each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == "<template>"
        ]
        line = getattr(error, "lineno", None) or (frames[-1] if frames else 1)
        raise UsageError(f"{path}:{line}: {getattr(error, 'message', None) or error}", _FIX) from None
    if document["pinned"] and used.isdisjoint(("pinned", "arm", "pins")):
        raise UsageError(
            f"The run is pinned, and {path} would not say so.",
            "Add a line such as `{% if pinned %}# pinned run{% endif %}`.",
        )
    return text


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
