"""Long work reports how far it has got by calling a `Progress` with a line of text."""

from collections.abc import Callable

Progress = Callable[[str], None]


def quiet(_: str) -> None:
    """Ignore a progress message. This is the default for callers that want none."""
