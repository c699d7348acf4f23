"""The kinds of value and the checks that the keys of several subjects share."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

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


DeclaredName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_:.-]{0,63}$")]
"""The name of a hook, a field or an outcome."""
NonEmptyText = Annotated[str, Field(min_length=1)]
PathText = Annotated[str, AfterValidator(_path)]
Paths = Annotated[tuple[PathText, ...], BeforeValidator(listed)]
