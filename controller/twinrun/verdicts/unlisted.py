"""What differs among agreeing runs outside their outputs. It changes no verdict, but is named beside it."""

from collections.abc import Iterable, Sequence

from twinrun.captures.capture import Capture
from twinrun.runner.job import PRIVATE, STREAMS

_NAMED = 5
_STREAM_WORDS = {"stdout": "standard output", "stderr": "standard error"}


def differing_unlisted(twins: Sequence[Capture]) -> tuple[str, ...]:
    """The streams and files that are no outputs, and are not the same in all of these runs."""
    streams = [name for name in STREAMS if len({_stream_digest(each, name) for each in twins}) > 1]
    # A run from before unlisted files were recorded says nothing about them.
    listings = [each.run["unlisted"] for each in twins if "unlisted" in each.run]
    names = sorted({name for listing in listings for name in listing})
    files = [name for name in names if len({listing.get(name) for listing in listings}) > 1]
    return (*streams, *(f"./{name}" if name in STREAMS else name for name in files))


def _stream_digest(capture: Capture, name: str) -> str | None:
    digest = capture.run["files"].get(f"{PRIVATE}/{name}")
    return digest["sha256"] if digest else None


def unlisted_notes(differing: Iterable[str]) -> list[str]:
    """The note that names them, if there are any."""
    names = [_STREAM_WORDS.get(name, name) for name in differing]
    if not names:
        return []
    listing = ", ".join(names[:_NAMED])
    if len(names) > _NAMED:
        listing += f" and {len(names) - _NAMED} more"
    return [
        f"The agreeing runs differ outside their outputs, in {listing}. List what matters under `outputs`."
    ]
