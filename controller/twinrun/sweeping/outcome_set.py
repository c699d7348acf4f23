"""Holds a sweep's outcomes against the set that its probe declared."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from twinrun.captures.equality import Storage, matches
from twinrun.predictions.claims import by_setting
from twinrun.predictions.rules import Ruling, Tested
from twinrun.probe.outcomes.sweeps import SweepSpec
from twinrun.sweeping.outcomes import Setting, SweepTally
from twinrun.wording import first_few

_Outcomes = dict[str, Mapping[str, Storage]]
"""Each outcome as JSON text, with how the program held its named values."""


@dataclass(frozen=True)
class Declared:
    """How the outcomes compare with the declared set. Every item is a `label`."""

    members: tuple[str, ...]
    outside: tuple[str, ...]
    """The outcomes that are no members."""
    unreached: tuple[str, ...]
    """The members that no run gave."""
    inexact: tuple[str, ...]
    """The outcomes that were recorded only in part, and so are neither inside nor outside."""

    def test(self, *, whole: bool, foretold: bool) -> Ruling:
        """Rule on the set as a prediction. It is `foretold` if it was on record before every sample."""
        unreached = f"not reached: {first_few(self.unreached)}"
        if self.outside:
            outside = f"outside it: {first_few(self.outside)}"
            return Ruling("falsified", f"{outside}; {unreached}" if self.unreached else outside)
        if self.inexact:
            return Ruling("untested", f"some outcomes are not exact: {first_few(self.inexact)}")
        if self.unreached:
            return Ruling("untested", f"none fell outside; {unreached}")
        if not whole:
            return Ruling("untested", "none fell outside; the sweep is not whole")
        if not foretold:
            detail = "these are the outcomes, but the set or its meaning was written after some samples"
            return Ruling("untested", detail)
        return Ruling("held", "none fell outside, and each was reached")


def against_declared(
    specs: Mapping[Setting, SweepSpec], tally: SweepTally, *, whole: bool
) -> tuple[Declared, Tested]:
    """Test each run against the set that its own variables declare. Settings with the same set fill it together."""
    # A set's JSON is its key, so that equal sets are one.
    key_of = {setting: spec.model_dump_json() for setting, spec in specs.items()}
    spec_of = {key_of[setting]: spec for setting, spec in specs.items()}
    outcomes: dict[str, _Outcomes] = {key: {} for key in spec_of}
    # What a repeat gave is no sample, but it did happen.
    for taken in (*tally.samples, *tally.refuting):
        outcomes[key_of[taken.point.setting]] |= dict.fromkeys(taken.outcomes, taken.storages)
    parts = [_against_one_set(spec, outcomes[key]) for key, spec in spec_of.items()]
    declared = Declared(
        members=_merged(part.members for part in parts),
        outside=_merged(part.outside for part in parts),
        unreached=_merged(part.unreached for part in parts),
        inexact=_merged(part.inexact for part in parts),
    )
    claims = dict.fromkeys(f"the outcomes are {', '.join(part.members)}" for part in parts)
    ruling = declared.test(whole=whole, foretold=all(sample.foretold for sample in tally.samples))
    return declared, Tested("outcome set", by_setting(list(claims)), ruling.status, ruling.detail)


def _merged(lists: Iterable[Sequence[str]]) -> tuple[str, ...]:
    """Return the labels of all the lists, each once."""
    return tuple(dict.fromkeys(text for labels in lists for text in labels))


def _fits(spec: SweepSpec, value: Any, member: Any, storages: Mapping[str, Storage]) -> bool:
    """Return whether an outcome is this member of the declared set."""
    if not spec.outcome:  # The outcome is a digest, and a member gives its first digits.
        return bool(value.startswith(member.lower()))
    # A member may leave out the name, and give just the value.
    has_names = isinstance(member, dict) and member.keys() == value.keys()
    written = member if has_names else dict.fromkeys(value, member)
    return all(matches(value[name], written[name], storages[name]) for name in spec.outcome)


def is_declared(spec: SweepSpec, value: Any, storages: Mapping[str, Storage]) -> bool:
    """Return whether an outcome is in the declared set. `storages` says how the program held its named values."""
    return any(_fits(spec, value, member, storages) for member in spec.declared)


def _against_one_set(spec: SweepSpec, outcomes: _Outcomes) -> Declared:
    values = {text: json.loads(text) for text in outcomes}
    strays = [value for text, value in values.items() if not is_declared(spec, value, outcomes[text])]
    unreached = [
        member
        for member in spec.declared
        if not any(_fits(spec, value, member, outcomes[text]) for text, value in values.items())
    ]
    return Declared(
        members=tuple(map(label, spec.declared)),
        outside=tuple(label(value) for value in strays if not _is_inexact(value)),
        unreached=tuple(map(label, unreached)),
        inexact=tuple(label(value) for value in strays if _is_inexact(value)),
    )


def is_missing(value: Any) -> bool:
    """Return whether nothing at all of a value was recorded."""
    return isinstance(value, dict) and value.keys() == {"gap"}


def _is_inexact(value: Any) -> bool:
    """Return whether a value, or something within it, was recorded only in part."""
    if isinstance(value, dict):
        return value.keys() == {"gap", "part"} or any(map(_is_inexact, value.values()))
    return isinstance(value, list) and any(map(_is_inexact, value))


def label(value: Any) -> str:
    """Return an outcome, or a member of the declared set, as text."""
    if not isinstance(value, dict) or "gap" in value:
        return _text(value)
    if len(value) == 1:
        return _text(*value.values())
    return ", ".join(f"{name}={_text(item)}" for name, item in value.items())


def _text(value: Any) -> str:
    if isinstance(value, dict) and "gap" in value:
        return f"({' '.join(map(_text, value.values()))})"
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)
