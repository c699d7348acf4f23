"""Reads the keys of a probe that a capture has on record, such as its layouts, and replaces them with a file's."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from twinrun.captures.capture import Capture, damaged
from twinrun.errors import UsageError
from twinrun.yamlfile import Document, Model

KeysT = TypeVar("KeysT", bound=Model)


def declared_keys(capture: Capture, model: type[KeysT]) -> KeysT:
    """Return those of the capture's declared keys that a model has."""
    try:
        return model.model_validate(_keys_of(model, capture.request.probe.declares))
    except ValidationError:
        raise damaged(capture.folder, "its layouts are malformed") from None


def with_layouts(capture: Capture, file: Path | str) -> Capture:
    """Return the capture as it reads with a file's layouts and game keys in place of its own. Nothing is written.

    The capture keeps each layout and each key that the file does not name.
    """
    from twinrun.probe.game_keys import LayoutsWithGameKeys
    from twinrun.probe.load import read_document

    document, own = read_document(Path(file)), capture.request.probe.declares
    written = {key: value for key, value in _keys_of(LayoutsWithGameKeys, document.data).items() if value}
    if not written:
        raise UsageError(
            f"{file} has no `layouts`.", "Name a probe, or the file of layouts that it includes."
        )
    if isinstance(written.get("layouts"), dict):
        written["layouts"] = own.get("layouts", {}) | written["layouts"]
    keys = Document(written, document.lines).validate(LayoutsWithGameKeys)
    return capture.declaring(own | keys.model_dump(mode="json", exclude_defaults=True))


def _keys_of(model: type[Model], keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if key in model.model_fields}
