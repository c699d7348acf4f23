"""What a capture says of the user's own Frida script. Its text is only ever read here, never run."""

import hashlib

from twinrun.captures.capture import Capture
from twinrun.captures.note_kinds import ScriptFailedNote, ScriptRanNote
from twinrun.captures.notes import read_notes
from twinrun.runner.job import Script


def _script_of(capture: Capture) -> Script | None:
    instrument = capture.request.instrument
    return instrument.get("script") if instrument else None


def script_notice(capture: Capture) -> str | None:
    """Return a sentence which says that a script ran, or None if none did."""
    script = _script_of(capture)
    if not script or not read_notes(capture).of(ScriptRanNote):
        return None
    digest = hashlib.sha256(script["source"].encode()).hexdigest()[:12]
    return f"The script {script['name']} ({digest}) ran in the program, and may have changed what it did."


def script_faults(capture: Capture) -> list[str]:
    """Return the errors that the script had while the program ran, or that it never ran."""
    script = _script_of(capture)
    if not script:
        return []
    notes = read_notes(capture)
    if not notes.of(ScriptRanNote) and capture.run.ending.how not in ("crashed", "failed"):
        return [f"the script {script['name']} never ran, since none of the run's programs was the target"]
    return list(dict.fromkeys(f"the script failed: {note.error}" for note in notes.of(ScriptFailedNote)))
