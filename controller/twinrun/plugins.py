"""How a game plugs in, and how plug-ins are found. docs/plugins.md has an example.

Finding entry points takes milliseconds, so nothing here is called before a command needs it.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from twinrun.errors import UsageError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from twinrun.captures.capture import Capture
    from twinrun.views.section import Section
    from twinrun.yamlfile import Model

PluginT = TypeVar("PluginT")
_REPAIR = "Repair or uninstall the package that provides it."


@dataclass(frozen=True)
class Addition:
    """What a game adds to the result of a command."""

    keys: Mapping[str, Any] = field(default_factory=dict)
    """Keys for the command's JSON. They never replace one of twinrun's own."""
    sections: "Sequence[Section]" = ()
    """What `show` prints after the events."""
    notes: Sequence[str] = ()
    """What `export` says on standard error."""
    exit_status: int = 0
    """1 if one of the game's checks does not hold, and 3 if it cannot be made."""

    def added_to(self, own: Mapping[str, Any]) -> dict[str, Any]:
        """Return a command's own JSON keys, followed by these."""
        return {**own, **{key: value for key, value in self.keys.items() if key not in own}}


class Exporter(Protocol):
    """Returns the text of an export. `to_file` is false where the text goes to a stream, such as standard output."""

    def __call__(self, capture: "Capture", *, to_file: bool) -> str: ...


class Game:
    """A package overrides what it needs of this, and publishes an instance under the entry points `twinrun.games`.

    Every game is asked about every capture, so it must cope with those of probes that use none of its keys.
    """

    text_encoding: str | None = None
    """The encoding of the strings in this game's walks."""

    def probe_keys(self) -> "type[Model] | None":
        """Return a model of the keys that the game adds to probes. Each needs a default, and captures record them."""
        return None

    def export_formats(self) -> Mapping[str, Exporter]:
        """Return the game's own values of `export --format`."""
        return {}

    def engine_values(self) -> "Mapping[str, Callable[[Capture], str]]":
        """Return how to read each `${original.NAME}` that the game adds for an engine's command, by its name."""
        return {}

    def export_keys(self, capture: "Capture") -> Addition:
        """Return the keys to add to the JSON export, which templates read too."""
        return Addition()

    def show_keys(self, capture: "Capture", hooks: Sequence[str], limit: int) -> Addition:
        """Return the keys to add to `show --json`. `hooks` is empty unless the user chose some."""
        return Addition()

    def show_sections(self, capture: "Capture", hooks: Sequence[str], limit: int) -> Addition:
        """Return the sections to add to `show`, with the same choice of hooks and the same limit."""
        return Addition()


def games() -> tuple[Game, ...]:
    """Return the games that are installed."""
    return load_plugins("twinrun.games", Game)


def combined(additions: Sequence[Addition]) -> Addition:
    """Return the additions of several games as one, with the highest of their exit statuses."""
    keys: dict[str, Any] = {}
    for addition in additions:
        keys = addition.added_to(keys)
    return Addition(
        keys,
        [section for addition in additions for section in addition.sections],
        [note for addition in additions for note in addition.notes],
        max((addition.exit_status for addition in additions), default=0),
    )


def load_plugins(group: str, kind: type[PluginT]) -> tuple[PluginT, ...]:
    """Return what the installed packages publish under a group of entry points, with twinrun's own first."""
    return tuple(_load(entry, kind) for entry in _entry_points(group, tuple(sys.path)))


@cache
def _entry_points(group: str, search_path: tuple[str, ...]) -> "list[EntryPoint]":
    """Find a group's entry points. `search_path` is only the cache's key, since what is found depends on it."""
    from importlib.metadata import entry_points

    entries = entry_points(group=group)
    own = [entry for entry in entries if entry.value.startswith("twinrun.")]
    if not own:
        # To go on without them would take a save for plain bytes, and show its passwords.
        raise UsageError(
            f"twinrun's own entry points in {group} are missing: it is not installed, or was installed from older sources.",
            "Install it again. In a checkout, run `uv sync`.",
        )
    return own + [entry for entry in entries if entry not in own]


def _load(entry: "EntryPoint", kind: type[PluginT]) -> PluginT:
    subject = f"The {kind.__name__.lower()} {entry.name} ({entry.value})"
    try:
        plugin = entry.load()
    except Exception as error:  # Importing another package can fail in any way.
        raise UsageError(f"{subject} does not load: {error}", _REPAIR) from error
    if not isinstance(plugin, kind):
        raise UsageError(f"{subject} is not an instance of {kind.__module__}.{kind.__name__}.", _REPAIR)
    return plugin
