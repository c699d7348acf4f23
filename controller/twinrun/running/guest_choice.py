"""Finds the guests that `--guest` names."""

from collections.abc import Sequence

from twinrun.errors import UsageError, suggest
from twinrun.guests import registry
from twinrun.guests.registry import Guest


def choose_guests(names: str | Sequence[str]) -> list[Guest]:
    """Return the guests with these names or tags, each once. With no name, that is this machine."""
    wanted = [names] if isinstance(names, str) else list(names)
    if set(wanted) <= {registry.LOCAL.name}:
        return [registry.LOCAL]
    known = registry.guests()
    chosen = {guest.name: guest for name in wanted for guest in _named_or_tagged(name, known)}
    return list(chosen.values())


def _named_or_tagged(name: str, known: list[Guest]) -> list[Guest]:
    if named := [guest for guest in known if guest.name == name]:
        return named
    if tagged := [guest for guest in known if name in guest.tags]:
        return tagged
    words = dict.fromkeys(word for guest in known for word in (guest.name, *guest.tags))
    raise UsageError(
        f"There is no guest named or tagged {name}. {suggest(name, list(words))}",
        f"Choose another, or add it: twinrun guest add {name} [USER@]HOST[:PORT]",
    )
