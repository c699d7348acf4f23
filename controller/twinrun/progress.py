"""How long work says how far it has got."""

from collections.abc import Callable

Progress = Callable[[str], None]


def quiet(_: str) -> None:
    """The progress of a caller that wants none."""
