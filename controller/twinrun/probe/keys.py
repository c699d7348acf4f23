"""The kinds of value and the checks that the keys of several subjects share."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from twinrun.yamlfile import Model


def listed(value: Any) -> Any:
    """Return a value as a list, since one item may be written without its brackets."""
    return value if isinstance(value, list | tuple) else [value]


def one_of(model: Model, *keys: str) -> None:
    """Raise `ValueError` unless exactly one of these keys is given."""
    given = [key for key in keys if getattr(model, key) is not None]
    if len(given) != 1:
        raise ValueError(f"give exactly one of {', '.join(keys)}")


def _path(text: str) -> str:
    if not text or any(character < " " for character in text):
        raise ValueError(f"{text!r} is not a path. If it has backslashes, put it in single quotes")
    return text


def name_rule(longest: int, signs: str = "_", *, any_start: bool = False) -> AfterValidator:
    """Return the check of a name that is made of letters, digits and these signs. Its error states the rule in words."""
    pattern = f"[A-Za-z0-9{re.escape(signs)}]{{1,{longest}}}"
    rule = f"use up to {longest} letters, digits and {' '.join(signs)}"
    if not any_start:
        pattern = f"(?=[A-Za-z_]){pattern}"
        rule += ", starting with a letter or _"

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text!r} cannot be a name: {rule}")
        return text

    return AfterValidator(check)


DeclaredName = Annotated[str, name_rule(64, "_:.-")]
"""The name of a hook, a field or an outcome."""
NonEmptyText = Annotated[str, Field(min_length=1)]
PathText = Annotated[str, AfterValidator(_path)]
Paths = Annotated[tuple[PathText, ...], BeforeValidator(listed)]
