"""A sweep's outcomes against the set that its probe declared."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from twinrun.captures.equality import Storage, matches
from twinrun.predictions.evaluate import by_setting
from twinrun.predictions.rules import Status, Tested
from twinrun.probe.sweep_schema import SweepSpec
from twinrun.sweeping.outcomes import Setting, SweepTally


@dataclass(frozen=True)
class Declared:
    members: tuple[str, ...]
    outside: tuple[str, ...]
    unreached: tuple[str, ...]
    inexact: tuple[str, ...]
    """Outcomes that were recorded only in part, and so are neither inside nor outside."""

    def test(self, *, whole: bool, foretold: bool) -> tuple[Status, str]:
        unreached = f"not reached: {some(self.unreached)}" if self.unreached else ""
        if self.outside:
            return "falsified", "; ".join(filter(None, [f"outside it: {some(self.outside)}", unreached]))
        if self.inexact:
            return "untested", f"some outcomes are not exact: {some(self.inexact)}"
        if unreached or not whole:
            return "untested", f"none fell outside; {unreached or 'the sweep is not whole'}"
        if not foretold:
            return (
                "untested",
                "these are the outcomes, but the set or its meaning was written after some samples",
            )
        return "held", "none fell outside, and each was reached"


def against_declared(
    specs: Mapping[Setting, SweepSpec], tally: SweepTally, *, whole: bool
) -> tuple[Declared, Tested]:
    """Test each run against the set that its own variables declare. Settings with the same set fill it together."""
    sets = {setting: spec.model_dump_json() for setting, spec in specs.items()}
    outcomes: dict[str, dict[str, Mapping[str, Storage]]] = {each: {} for each in sets.values()}
    # What a repeat gave is no sample, but it did happen.
    for taken in (*tally.samples, *tally.refuting):
        outcomes[sets[taken.point.setting]] |= dict.fromkeys(taken.outcomes, taken.storages)
    spec_of = {sets[setting]: spec for setting, spec in specs.items()}
    parts = [_against(spec_of[each], texts) for each, texts in outcomes.items()]
    declared = Declared(
        members=_merged(each.members for each in parts),
        outside=_merged(each.outside for each in parts),
        unreached=_merged(each.unreached for each in parts),
        inexact=_merged(each.inexact for each in parts),
    )
    claim = by_setting(_merged([f"the outcomes are {', '.join(each.members)}"] for each in parts))
    foretold = all(each.foretold for each in tally.samples)
    return declared, Tested("outcome set", claim, *declared.test(whole=whole, foretold=foretold))


def _merged(lists: Iterable[Sequence[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text for each in lists for text in each))


def _against(spec: SweepSpec, outcomes: Mapping[str, Mapping[str, Storage]]) -> Declared:
    """`outcomes` has each one's JSON text, and how the program held its named values."""
    values = {text: json.loads(text) for text in outcomes}

    def fits(text: str, member: Any) -> bool:
        value = values[text]
        if not spec.outcome:
            return bool(value.startswith(member.lower()))
        named = isinstance(member, dict) and member.keys() == value.keys()
        written = member if named else dict.fromkeys(value, member)
        return all(matches(value[name], written[name], outcomes[text][name]) for name in spec.outcome)

    others = [values[each] for each in values if not any(fits(each, member) for member in spec.declared)]
    return Declared(
        members=tuple(map(label, spec.declared)),
        outside=tuple(label(each) for each in others if not _is_inexact(each)),
        unreached=tuple(label(one) for one in spec.declared if not any(fits(each, one) for each in values)),
        inexact=tuple(label(each) for each in others if _is_inexact(each)),
    )


def is_missing(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"gap"}


def _is_inexact(value: Any) -> bool:
    if isinstance(value, dict):
        return value.keys() == {"gap", "part"} or any(map(_is_inexact, value.values()))
    return isinstance(value, list) and any(map(_is_inexact, value))


def label(value: Any) -> str:
    """An outcome, or a member of the declared set, as text."""
    if not isinstance(value, dict) or "gap" in value:
        return _text(value)
    if len(value) == 1:
        return _text(*value.values())
    return ", ".join(f"{name}={_text(each)}" for name, each in value.items())


def _text(value: Any) -> str:
    if isinstance(value, dict) and "gap" in value:
        return f"({' '.join(map(_text, value.values()))})"
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)


def some(labels: tuple[str, ...]) -> str:
    return ", ".join(labels[:10]) + f" and {len(labels) - 10:,} more" * (len(labels) > 10)
