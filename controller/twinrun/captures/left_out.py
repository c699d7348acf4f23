"""Applies a probe's `leave_out` to its outputs, and says how much that took away."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from twinrun.captures.capture import Capture
from twinrun.errors import UsageError
from twinrun.formats import text
from twinrun.formats.base import Blanked
from twinrun.formats.json_blanks import without_leaves
from twinrun.formats.plugged import plugged_formats
from twinrun.formats.wrapping import BODY, Content, read_content
from twinrun.runner.job import LeaveOutRule
from twinrun.wording import count

_NAMED_OUTPUTS = 5
_MOST_REMEMBERED = 1 << 12


class Rules(NamedTuple):
    """What is left out of one output."""

    lines: tuple[str, ...]
    leaves: tuple[str, ...]


@dataclass(frozen=True)
class LeftOut:
    """How much of one output is left out."""

    lines: int = 0
    all_lines: int = 0
    leaves: int = 0
    all_leaves: int = 0
    is_everything: bool = False

    def __bool__(self) -> bool:
        return bool(self.lines or self.leaves)

    def __str__(self) -> str:
        parts = []
        if self.leaves:
            parts.append(
                f"{self.leaves:,} of {self.all_leaves:,} {'leaf' if self.all_leaves == 1 else 'leaves'}"
            )
        if self.lines:
            parts.append(f"{self.lines:,} of {count(self.all_lines, 'line')}")
        return " and ".join(parts)


class Kept(NamedTuple):
    """What remains of a file to be compared."""

    content: Content
    left_out: LeftOut
    line_numbers: dict[str, Sequence[int]]
    """For each part of which lines were dropped, the number that each remaining line has in it, from 1."""


class _KeptPart(NamedTuple):
    content: bytes
    left_out: LeftOut
    line_numbers: Sequence[int] | None


def _contains(subject: bytes, pattern: str) -> bool:
    """Return whether the pieces between the pattern's stars are in the subject, in their order."""
    at = 0
    for piece in pattern.encode("utf-8", "backslashreplace").split(b"*"):
        at = subject.find(piece, at)
        if at < 0:
            return False
        at += len(piece)
    return True


def is_named_by(output: str, pattern: str) -> bool:
    """Return whether an output's whole name fits a pattern, in which `*` stands for any text."""
    name = f"\0{output}\0".encode("utf-8", "backslashreplace")  # The zeros tie a pattern to both ends.
    return _contains(name, f"\0{pattern}\0".replace("\\", "/"))


def rules_for(output: str, declared: Sequence[LeaveOutRule]) -> Rules | None:
    """Return what these rules of a probe leave out of the named output, or None if none is about it."""
    fitting = [rule for rule in declared if is_named_by(output, rule["file"])]
    if not fitting:
        return None
    lines = tuple(line for rule in fitting for line in rule["lines"])
    return Rules(lines, tuple(leaf for rule in fitting for leaf in rule["leaves"]))


def kept_of(file: Path, rules: Rules) -> Kept:
    """Return a file without what the rules leave out. If they find nothing in it, that is the file as it lies."""
    content = read_content(file)
    kept = {name: _kept_of_part(part, rules) for name, part in content.payload.items()}
    parts = {**content.parts, **{name: part.content for name, part in kept.items()}}
    if parts == content.parts:
        return Kept(content, LeftOut(), {})
    amounts = [part.left_out for part in kept.values()]
    left_out = LeftOut(
        sum(amount.lines for amount in amounts),
        sum(amount.all_lines for amount in amounts),
        sum(amount.leaves for amount in amounts),
        sum(amount.all_leaves for amount in amounts),
        all(part.left_out.is_everything for part in kept.values()),
    )
    numbers = {name: part.line_numbers for name, part in kept.items() if part.line_numbers}
    return Kept(replace(content, stored=_as_one(parts), parts=parts), left_out, numbers)


def _as_one(parts: dict[str, bytes]) -> bytes:
    """Return bytes that are equal only for equal parts. They stand for the file, which cannot be packed again."""
    if parts.keys() == {BODY}:
        return parts[BODY]
    return json.dumps(
        {name: hashlib.sha256(part).hexdigest() for name, part in parts.items()}, sort_keys=True
    ).encode()


def _kept_of_part(part: bytes, rules: Rules) -> _KeptPart:
    blanked = _without_leaves(part, rules.leaves)
    # Bytes that are not text have no lines, and what lies between two of their line feeds could be anything.
    lines = (
        blanked.content.splitlines(keepends=True) if rules.lines and text.recognises(blanked.content) else []
    )
    numbers = [
        number
        for number, line in enumerate(lines, 1)
        if not any(_contains(line, pattern) for pattern in rules.lines)
    ]
    dropped = len(lines) - len(numbers)
    if not dropped and blanked.content == part:
        return _KeptPart(part, LeftOut(0, len(lines), 0, blanked.kept, is_everything=not part), None)
    kept = b"".join(lines[number - 1] for number in numbers) if dropped else blanked.content
    # Brackets and commas are all that remains of JSON whose every line with a value was dropped.
    is_everything = not kept.strip(b" \t\r\n{}[],") or (blanked.content != part and not blanked.kept)
    left_out = LeftOut(dropped, len(lines), blanked.left_out, blanked.left_out + blanked.kept, is_everything)
    return _KeptPart(kept, left_out, numbers if dropped else None)


def _without_leaves(content: bytes, paths: tuple[str, ...]) -> Blanked:
    """Blank the leaves at these paths. A file that has no leaves, or is not whole, stays as it is."""
    if not paths:
        return Blanked(content, 0, 0)
    kind = next((kind for kind in plugged_formats() if kind.recognises(content)), None)
    blank = kind.without_leaves if kind else without_leaves
    try:
        return blank(content, paths) if blank else Blanked(content, 0, 0)
    except ValueError:
        return Blanked(content, 0, 0)


class KeptOutput(NamedTuple):
    """What a verdict needs to know of an output that a rule is about."""

    sha256: str
    left_out: LeftOut


_remembered: dict[tuple[str, Rules], KeptOutput] = {}
"""Twins often have the very same output, and each is asked about several times."""


def kept_outputs(capture: Capture) -> dict[str, KeptOutput]:
    """Return, by name, those of a run's outputs that `leave_out` is about. One that cannot be read is compared whole."""
    found = {}
    for name, digest in capture.outputs.items():
        rules = rules_for(name, capture.request.workload.leave_out)
        if rules is None:
            continue
        key = digest["sha256"], rules
        if key not in _remembered:
            if len(_remembered) == _MOST_REMEMBERED:
                _remembered.clear()
            file = capture.output(name)
            try:
                kept = kept_of(file, rules)
                _remembered[key] = KeptOutput(hashlib.sha256(kept.content.stored).hexdigest(), kept.left_out)
            except UsageError:
                _remembered[key] = KeptOutput(digest["sha256"], LeftOut())
        found[name] = _remembered[key]
    return found


def kept_digests(capture: Capture) -> dict[str, str]:
    """Return the SHA-256 of what is compared of each output."""
    digests = {name: digest["sha256"] for name, digest in capture.outputs.items()}
    return digests | {name: output.sha256 for name, output in kept_outputs(capture).items()}


def kept_result(capture: Capture) -> str:
    """Return one digest of all that is compared of a run's files and streams."""
    if not capture.request.workload.leave_out:
        return capture.result
    listing = json.dumps([kept_digests(capture), capture.shapes], sort_keys=True)
    return hashlib.sha256(listing.encode()).hexdigest()


def has_anything_kept(capture: Capture) -> bool:
    """Return whether any output has something that is compared."""
    emptied = {name for name, output in kept_outputs(capture).items() if output.left_out.is_everything}
    return any(digest["size"] for name, digest in capture.outputs.items() if name not in emptied)


def left_out_notes(captures: Sequence[Capture]) -> list[str]:
    """Return a sentence on the most that was left out of each output in any of these runs, if the probe asks for it."""
    asking = [capture for capture in captures if capture.request.workload.leave_out]
    if not asking:
        return []
    amounts: dict[str, set[LeftOut]] = {}
    for capture in asking:
        for name, output in kept_outputs(capture).items():
            amounts.setdefault(name, set()).add(output.left_out)
    parts = []
    for name, seen in amounts.items():
        if most := max(
            seen, key=lambda amount: (amount.lines + amount.leaves, amount.all_lines + amount.all_leaves)
        ):
            parts.append(f"{'up to ' if len(seen) > 1 else ''}{most} of {name}")
    if not parts:
        return ["Nothing was left out: `leave_out` matches no line or leaf of the outputs."]
    if len(parts) > _NAMED_OUTPUTS:
        rest = [
            max(seen, key=lambda amount: amount.lines + amount.leaves)
            for seen in amounts.values()
            if any(seen)
        ]
        total = sum(amount.lines + amount.leaves for amount in rest[_NAMED_OUTPUTS:])
        parts[_NAMED_OUTPUTS:] = [
            f"{total:,} lines or leaves of {count(len(parts) - _NAMED_OUTPUTS, 'more output')}"
        ]
    return [f"Left out of the comparison: {'; '.join(parts)}."]
