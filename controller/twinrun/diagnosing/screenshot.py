"""Takes a picture of a guest's desktop or of one window, from which to read the positions that steps need."""

import base64
from pathlib import Path

from twinrun.captures.output_file import STANDARD_OUTPUT, write_output
from twinrun.errors import UsageError
from twinrun.guests import holds, registry
from twinrun.guests.session import Session


def screenshot(
    file: Path | str, *, window: str | None = None, guest: str = "local", force: bool = False
) -> Path:
    """Write a PNG of the desktop. With `window`, part of a title, it shows the inside of that window as it is on
    screen.
    """
    path = Path(file)
    if path != STANDARD_OUTPUT and path.suffix.lower() != ".png":
        raise UsageError(f"A screenshot is a PNG, and {path} is not named as one.", "End its name with .png.")
    with Session(registry.find(guest)) as session:
        holds.require_own_desktop(session)
        image = base64.b64decode(session.ask({"op": "inspect", "what": "screenshot", "title": window}))
    # A step may be waiting for the picture that has this name, so not even an earlier screenshot is replaced unasked.
    write_output(path, image, None, force=force)
    return path
