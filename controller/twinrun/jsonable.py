"""The one way in which a typed result becomes what `--json` prints."""

from typing import Any


class Jsonable:
    """A result that msgspec encodes. It is a dataclass, or its `json_form` is a dataclass, a Struct or a dictionary."""

    def json_form(self) -> object:
        """Return the typed value whose fields are the JSON's keys. By default that is the result itself."""
        return self

    def as_json(self) -> dict[str, Any]:
        """Return what `--json` prints. A value that JSON has no type for, such as a path, becomes its text."""
        import msgspec  # Comparing two files must start quickly, and needs this only for `--json`.

        encoded: dict[str, Any] = msgspec.to_builtins(self.json_form(), enc_hook=str)
        return encoded
