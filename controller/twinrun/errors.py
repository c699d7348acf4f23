"""The failures that users see: each names its cause and the next step."""

import difflib

_MOST_KNOWN = 30


class TwinrunError(Exception):
    """Base of every expected failure. The command line prints it without a traceback."""

    exit_status = 2

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.cause}\n{self.fix}"


class UsageError(TwinrunError):
    """Something that the user wrote or named is wrong. Trying again will not help."""


class GuestError(TwinrunError):
    """The infrastructure failed, which says nothing about the program. Trying again may help."""

    exit_status = 3


class InternalError(TwinrunError):
    """twinrun itself went wrong, which says nothing about the program, the guest or the user's files."""

    exit_status = 3

    @classmethod
    def of(cls, error: BaseException) -> "InternalError":
        """Return the error to show for an exception that nothing expected."""
        import traceback

        return cls.traced("".join(traceback.format_exception(error)))

    @classmethod
    def traced(cls, trace: str) -> "InternalError":
        """Return the error to show for a traceback, which may have come from another process."""
        return cls(
            f"This is a bug in twinrun, and no fault of your program, files or guest.\n{trace.rstrip()}",
            "Please report it, with these lines and the command that you ran.",
        )


def suggest(word: object, known: list[str], otherwise: str | None = None) -> str:
    """Return a sentence that offers the closest known word. With none close, return `otherwise` or list them."""
    if close := difflib.get_close_matches(str(word), known, n=1):
        return f"Did you mean {close[0]!r}?"
    listed = ", ".join(known[:_MOST_KNOWN]) or "none"
    if len(known) > _MOST_KNOWN:
        listed += f" and {len(known) - _MOST_KNOWN:,} more"
    return otherwise or f"Known: {listed}."
