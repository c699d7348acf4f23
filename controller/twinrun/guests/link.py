"""The byte stream between the controller and one runner."""

from typing import Protocol


class Link(Protocol):
    """Every call has a deadline, and raises `GuestError` when it passes or the runner is gone."""

    def read(self, timeout: float) -> bytes:
        """Whatever has arrived, and at least one byte."""

    def write(self, data: bytes, timeout: float) -> None: ...

    def close(self) -> None:
        """Closes the runner's standard input. It finishes the run that it has, then exits."""
