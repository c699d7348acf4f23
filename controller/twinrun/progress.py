"""Long work reports how far it has got by calling a `Progress` with a line of text."""

from collections.abc import Callable

Progress = Callable[[str], None]


def quiet(_: str) -> None:
    """Ignore a progress message. This is the default for callers that want none."""


class Notice(str):
    """A message that the user should still see when later ones have come, such as the plan."""

    __slots__ = ()


class GuestStatus(str):
    """A message that says what one of several guests is doing now. It replaces the last about that guest."""

    __slots__ = ()

    @classmethod
    def of(cls, guest: str, doing: str) -> "GuestStatus":
        return cls(f"{guest}: {doing}")

    @property
    def guest(self) -> str:
        return self.partition(": ")[0]
