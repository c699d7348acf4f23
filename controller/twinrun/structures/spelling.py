"""Spells a walked value on one line."""

import json
from typing import Any

from twinrun.captures.values import Gap, Pointer, Unknown
from twinrun.wording import short


def spelled(value: Any) -> str:
    """Return a walked value as text. What has an unknown meaning stands after a question mark."""
    match value:
        case Unknown():
            return f"?{spelled(value.value)}"
        case Gap():
            return str(value) if value.part is None else f"{spelled(value.part)} {value}"
        case dict():
            return f"{{{spelled_fields(value)}}}"
        case list():
            return f"[{', '.join(map(spelled, value))}]"
        case bytes():
            return f"?<{value.hex(' ', -4)}>"
        case str() | None if not isinstance(value, Pointer):
            return json.dumps(value, ensure_ascii=False)
    return short(value)


def spelled_fields(record: dict[str, Any]) -> str:
    """Return `name=value` for each field of an element, and then for each stretch of bytes that has no name."""
    named = {name: value for name, value in record.items() if name != "unnamed"}
    fields = named | record.get("unnamed", {})
    return " ".join(f"{name}={spelled(value)}" for name, value in fields.items())
