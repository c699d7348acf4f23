"""The values that stay out of everything that is stored or shared, apart from a capture's `private/` folder.

A capture never has the environment's values or what a step types, since either may be a password. A variable
from the command line or the site file that ends up in one of those is withheld wherever else it ends up too.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from twinrun.probe.steps.schema import VERBS
from twinrun.yamlfile import Key

WITHHELD = "WITHHELD"
_DISTINCTIVE = 5
"""A shorter value, such as a count, also occurs by chance in text that has nothing to do with it."""
_TYPING = {verb for verb, step in VERBS.items() if not step.quotable}
"""The verbs of the steps that type text."""


class VariableUse(NamedTuple):
    """One place in a probe that a variable put its text into."""

    variable: str
    key: Key
    text: str

    @property
    def part(self) -> str:
        """The probe's own key that it lies under, such as `command`, whichever workload that belongs to."""
        if self.key[:2] == ("sweep", "reload"):
            return "steps"
        return str(self.key[1] if self.key[0] == "control" and len(self.key) > 1 else self.key[0])

    @property
    def is_secret(self) -> bool:
        """Whether the text went where a password may go: into the environment, or a step that types."""
        return self.part == "env" or (self.part == "steps" and self.key[-1] in _TYPING)


@dataclass(frozen=True)
class Withheld:
    """The values of one probe that are withheld, and the ways to take them out of what is stored."""

    uses: tuple[VariableUse, ...] = ()
    """Every use of a withheld value."""

    @classmethod
    def among(cls, uses: Iterable[VariableUse], from_outside: Collection[str]) -> Self:
        """Choose the uses to withhold. `from_outside` names the variables that are not set in the probe or its
        includes.
        """
        outside = [use for use in uses if use.variable in from_outside and use.text]
        secrets = {(use.variable, use.text) for use in outside if use.is_secret}
        distinctive = {text for _, text in secrets if len(text) >= _DISTINCTIVE}

        def gives_one_away(use: VariableUse) -> bool:
            return (use.variable, use.text) in secrets or any(text in use.text for text in distinctive)

        return cls(tuple(filter(gives_one_away, outside)))

    @classmethod
    def in_any(cls, several: Iterable["Withheld"]) -> Self:
        """Return what any of several probes withholds."""
        return cls(tuple(use for withheld in several for use in withheld.uses))

    def __bool__(self) -> bool:
        return bool(self.uses)

    @property
    def variables(self) -> set[str]:
        return {use.variable for use in self.uses}

    def from_part(self, part: str, value: Any) -> Any:
        """Return JSON that was made from that part of the probe, without the withheld values that went into it."""
        # What is typed or put in the environment is never stored at all, so only the other uses need replacing.
        texts = [use.text for use in self.uses if use.part == part and not use.is_secret]
        return _on_texts(value, lambda text: _replaced(text, texts)) if texts else value

    def from_parts(self, parts: Mapping[str, Any]) -> dict[str, Any]:
        return {part: self.from_part(part, value) for part, value in parts.items()}

    def from_prose(self, text: str) -> str:
        """Return a message without the withheld values, whichever way they got into it."""
        return _replaced(text, [use.text for use in self.uses if len(use.text) >= _DISTINCTIVE])


NOTHING = Withheld()


def _replaced(text: str, secrets: Collection[str]) -> str:
    if not secrets:
        return text
    longest_first = sorted(set(secrets), key=len, reverse=True)
    return re.sub("|".join(map(re.escape, longest_first)), WITHHELD, text)


def _on_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Return a JSON value with `change` applied to every text in it. Keys stay as they are."""
    if isinstance(value, dict):
        return {key: _on_texts(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_on_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
