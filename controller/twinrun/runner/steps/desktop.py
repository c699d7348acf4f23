"""Leads to the desktop steps, whose libraries exist only on Windows and are slow to import."""

import sys
from collections.abc import Callable
from functools import partial

from twinrun.runner.job import RefusedError, Step
from twinrun.runner.steps.desktop_terms import VERBS
from twinrun.runner.steps.drive import Drive

NEEDS_WINDOWS = "Choose a Windows guest with --guest."
UNLOCK = "Log on at the guest's console, and turn off its lock screen. Closing an RDP session locks it."


def require(steps: list[Step]) -> None:
    """Refuse, before the program starts, the steps that could not work here."""
    wanted = [step for step in steps if step["do"] in VERBS]
    if not wanted:
        return
    if sys.platform != "win32":
        raise RefusedError(
            f"The probe's {wanted[0]['label']} needs a Windows desktop, and this guest is not Windows.",
            NEEDS_WINDOWS,
        )
    from twinrun.runner.windows import desktop, keyboard

    for step in wanted:
        for chord in step["settings"].get("chords", ()):
            try:
                keyboard.keys_of_chord(chord)
            except desktop.DesktopError as error:
                raise RefusedError(f"The probe's {step['label']}: {error}.", "Correct it.") from None
    if not desktop.is_unlocked():
        raise RefusedError("The guest's desktop is locked or disconnected, so it takes no input.", UNLOCK)


def keep_failure(drive: Drive) -> None:
    """Put screenshots of a run that has failed into its capture, where there is a desktop."""
    if sys.platform == "win32":
        from twinrun.runner.windows import window_steps

        window_steps.keep_failure(drive)


def _perform(verb: str, drive: Drive, **settings: object) -> None:
    if sys.platform == "win32":
        from twinrun.runner.windows import steps

        steps.perform(verb, drive, **settings)


DESKTOP_STEPS: dict[str, Callable[..., None]] = {verb: partial(_perform, verb) for verb in VERBS}
