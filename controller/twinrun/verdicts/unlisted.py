"""Finds what differs among agreeing runs outside their outputs. It changes no verdict, but is named beside it."""

from collections.abc import Iterable, Sequence

from twinrun.captures.capture import Capture
from twinrun.runner.job import PRIVATE, STREAMS
from twinrun.wording import first_few

_NAMED = 5
_STREAM_WORDS = {"stdout": "standard output", "stderr": "standard error"}


def differing_unlisted(twins: Sequence[Capture]) -> tuple[str, ...]:
    """Return the streams and files that are no outputs, and are not the same in all of these runs."""
    streams = [name for name in STREAMS if len({_stream_digest(twin, name) for twin in twins}) > 1]
    # A run from before unlisted files were recorded says nothing about them.
    listings = [twin.run.unlisted for twin in twins if twin.run.unlisted is not None]
    names = sorted({name for listing in listings for name in listing})
    files = [name for name in names if len({listing.get(name) for listing in listings}) > 1]
    # A file that has a stream's name is told from it by "./".
    return (*streams, *(f"./{name}" if name in STREAMS else name for name in files))


def _stream_digest(capture: Capture, name: str) -> str | None:
    digest = capture.run.files.get(f"{PRIVATE}/{name}")
    return digest["sha256"] if digest else None


def unlisted_notes(differing: Iterable[str]) -> list[str]:
    """Return a note that names the differing streams and files, or no note if there are none."""
    names = [_STREAM_WORDS.get(name, name) for name in differing]
    if not names:
        return []
    listing = first_few(names, _NAMED)
    return [
        f"The agreeing runs differ outside their outputs, in {listing}. List what matters under `outputs`."
    ]
