"""A picture of a guest's desktop or of one window, off which to read the positions that steps take."""

import base64
from pathlib import Path

from twinrun.errors import UsageError
from twinrun.guests import registry
from twinrun.guests.session import Session


def screenshot(file: Path | str, *, window: str | None = None, guest: str = "local") -> Path:
    """Writes a PNG. With `window`, part of a title, it shows the inside of that window as it is on the screen."""
    path = Path(file)
    if path.suffix.lower() != ".png":
        raise UsageError(f"A screenshot is a PNG, and {path} is not named as one.", "End its name with .png.")
    with Session(registry.find(guest)) as session:
        image = base64.b64decode(session.ask({"op": "inspect", "what": "screenshot", "title": window}))
    try:
        # A step may be waiting for the picture that has this name.
        with path.open("xb") as output:
            output.write(image)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.", "Give another name.") from None
    return path
