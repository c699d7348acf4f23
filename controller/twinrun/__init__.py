"""Does a native program do the same thing in two fresh processes? docs/api.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from twinrun.captures.capture import Capture as Capture
    from twinrun.captures.capture import open_capture as open_capture
    from twinrun.captures.events import Event as Event
    from twinrun.captures.events import Gap as Gap
    from twinrun.captures.verify import verify as verify
    from twinrun.errors import GuestError as GuestError
    from twinrun.errors import TwinrunError as TwinrunError
    from twinrun.errors import UsageError as UsageError
    from twinrun.operations.check import check as check
    from twinrun.operations.diff import diff as diff
    from twinrun.operations.run import run as run
    from twinrun.operations.show import events as events

# Each is imported when first used, so that a command pays only for its own libraries.
_HOMES = {
    "Capture": "captures.capture",
    "open_capture": "captures.capture",
    "Event": "captures.events",
    "Gap": "captures.events",
    "verify": "captures.verify",
    "GuestError": "errors",
    "TwinrunError": "errors",
    "UsageError": "errors",
    "check": "operations.check",
    "diff": "operations.diff",
    "run": "operations.run",
    "events": "operations.show",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'twinrun' has no attribute {name!r}")
        return getattr(import_module(f"twinrun.{_HOMES[name]}"), name)
