"""Answers what `doctor` and `screenshot` ask of a guest. None of it starts a program or needs the lease."""

import base64
import platform
import shutil
import sys
from pathlib import Path
from typing import Any, TypedDict

import frida

from twinrun.runner.job import RefusedError
from twinrun.runner.steps.desktop import NEEDS_WINDOWS, UNLOCK
from twinrun.runner.windows.focus_holder import FocusHolder


class Facts(TypedDict):
    """What a guest says about itself."""

    system: str
    machine: str
    python: str
    pointer_bits: int
    frida: str
    free_bytes: int
    home: str
    unlocked: bool | None
    """Whether its desktop takes input. It is None where there are no desktop steps."""
    system_version: str
    focus: str | None
    """What holds the focus on its desktop, if anything does."""
    focus_remedy: str | None
    """What to do, if no program could take the focus from that."""


def inspect(home: Path, request: dict[str, Any]) -> Facts | str:
    return _screenshot(request["title"]) if request["what"] == "screenshot" else _facts(home)


def _facts(home: Path) -> Facts:
    unlocked: bool | None = None
    holder: FocusHolder | None = None
    if sys.platform == "win32":
        from twinrun.runner.windows import desktop, foreground

        unlocked, holder = desktop.is_unlocked(), foreground.focus_holder()
    return {
        "system": sys.platform,
        "machine": platform.machine(),
        "python": platform.python_version(),
        "pointer_bits": sys.maxsize.bit_length() + 1,
        "frida": frida.__version__,
        "free_bytes": shutil.disk_usage(home).free,
        "home": str(home),
        "unlocked": unlocked,
        "system_version": platform.platform(),
        "focus": str(holder) if holder else None,
        "focus_remedy": holder.remedy() if holder else None,
    }


def _screenshot(title: str | None) -> str:
    """Return a PNG in base 64, of the window with this in its title or else of the whole desktop."""
    if sys.platform != "win32":
        raise RefusedError(
            "A screenshot needs a Windows desktop, and this guest is not Windows.", NEEDS_WINDOWS
        )
    from twinrun.runner.windows import desktop

    if not desktop.is_unlocked():
        raise RefusedError("The guest's desktop is locked or disconnected.", UNLOCK)
    window = None if title is None else desktop.find_window(None, title)
    if title is not None and window is None:
        titles = ", ".join(repr(other.title) for other in desktop.windows() if other.title) or "none"
        raise RefusedError(
            f"No window on the guest has {title!r} in its title.", f"Its windows are: {titles}."
        )
    return base64.b64encode(desktop.screenshot(window)).decode()
