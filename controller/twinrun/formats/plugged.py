"""The formats that packages plug in, and the secrets that they name."""

from twinrun.formats.base import Format
from twinrun.plugins import load_plugins


def plugged_formats() -> list[Format]:
    """Return the formats in the order to try them in. Those with secrets come first, so no other gets a password."""
    return sorted(load_plugins("twinrun.formats", Format), key=lambda format: not format.secrets)


def secret_names() -> list[str]:
    """Return the names of the secret leaves of all formats.

    The built-in formats hide these too, because a file may be too damaged to be recognised, or be a conversion of one.
    """
    return [name for format in plugged_formats() for name in format.secrets]


def secrets_in(*contents: bytes) -> list[str]:
    """Return the secret names that occur anywhere in these contents."""
    return [name for name in secret_names() if any(name.encode() in content for content in contents)]
