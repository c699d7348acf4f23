"""Holds a stored finding against its captures, so that a report never repeats what they refute."""

import contextlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from twinrun.captures.capture import Capture
from twinrun.captures.concealed import StoreKey
from twinrun.errors import UsageError
from twinrun.predictions.evaluate import Trial, evaluate_trials
from twinrun.predictions.on_record import Stated
from twinrun.predictions.rules import Tested
from twinrun.probe.withheld import WITHHELD
from twinrun.sweeping.outcome_set import Declared, against_declared, label
from twinrun.sweeping.outcomes import Point, Setting, SweepRun, SweepTally
from twinrun.sweeping.sample_reader import SampleReader
from twinrun.verdicts.evidence import run_of
from twinrun.verdicts.judgement import EXIT_STATUS
from twinrun.views.refutation import Refutation, refute_check, refute_sweep
from twinrun.wording import capture_name

Json = dict[str, Any]
Find = Callable[[str], Capture | None]
"""Gives the whole capture that a finding names by that path, if it is still there."""


@dataclass
class Rechecked:
    data: Json
    """The finding's JSON, with what the captures show in place of what they refute."""
    corrections: list[str] = field(default_factory=list)


def recheck(data: Json, captures: Sequence[Capture], *, all_there: bool) -> Rechecked:
    """`captures` are the finding's whole ones. Unless they are `all_there`, they can refute less."""
    result = Rechecked(dict(data))
    if not captures:
        return result
    by_name = {each.folder.name: each for each in captures}

    def find(path: str) -> Capture | None:
        return by_name.get(capture_name(path))

    # A capture's own statements may be unreadable, as when a withheld value was part of them.
    with contextlib.suppress(UsageError):
        if data["kind"] == "sweep":
            _recheck_sweep(result, captures, find, all_there=all_there)
        else:
            _recheck_check(result, find, all_there=all_there)
    return result


def _recheck_check(result: Rechecked, find: Find, *, all_there: bool) -> None:
    """A hunt is held against the check that it ends in."""
    data = result.data
    check = data if data["kind"] == "check" else data.get("check") or {}
    captures = list(filter(None, map(find, check.get("captures", ()))))
    if not captures:
        return
    if data["verdict"] == check["verdict"] or EXIT_STATUS[data["verdict"]] == 0:
        whole = all_there and not check.get("refuted_by")
        _correct_verdict(result, refute_check(data["verdict"], list(map(run_of, captures)), whole=whole))
    if data["kind"] == "check":
        trial = Trial(Stated.recorded_in(captures[0]), captures)
        _correct_predictions(result, evaluate_trials([trial], result.data["verdict"]), all_there=all_there)


def _recheck_sweep(result: Rechecked, captures: Sequence[Capture], find: Find, *, all_there: bool) -> None:
    data = result.data
    paths = {capture_name(path): [path] for path in data["captures"]}
    for repeat in data["repeats"]:
        paths.setdefault(capture_name(repeat["of"]), []).append(repeat["capture"])
    twins = [found for each in paths.values() if (found := list(filter(None, map(find, each))))]
    if not twins:
        return
    settings = _settings(captures)
    # A sweep takes a fresh run of each setting, so the newest has on record what the probe then stated.
    newest = {settings[each.folder]: each for each in sorted(captures, key=lambda each: each.request.id)}
    in_order = dict.fromkeys(settings[group[0].folder] for group in twins)
    stated = {setting: Stated.recorded_in(newest[setting]) for setting in in_order}
    reader = SampleReader(stated)
    runs: dict[Point, list[SweepRun]] = {}
    for number, group in enumerate(twins):
        point = Point(number, settings[group[0].folder])
        runs[point] = [reader.read(point, each) for each in group]
    tally = SweepTally(tuple(runs), runs)
    _correct_verdict(result, refute_sweep(data["verdict"], tally, whole=all_there))
    # One that was cut short may have taken no fresh run. Neither can a lost one say what was stated.
    known = data.get("every_setting_ran", data["verdict"] != "inconclusive")
    if not data["seeds"]["reused"] or (known and all_there):
        _recheck_statements(result, stated, tally, find, all_there=all_there)


def _recheck_statements(
    result: Rechecked, stated: Mapping[Setting, Stated], tally: SweepTally, find: Find, *, all_there: bool
) -> None:
    """Count a sweep's outcomes again, and test its predictions again."""
    data = result.data
    whole = data["complete"] and not tally.crashes
    tested = evaluate_trials(_trials(stated, tally, find, data["per_process"]), sweep=True, whole=whole)
    specs = {setting: each.sweep for setting, each in stated.items()}
    if any(WITHHELD in each.model_dump_json() for each in specs.values()):
        tested += tuple(Tested(**each) for each in data["predictions"] if each["name"] == "outcome set")
    else:
        if all_there:
            _correct_outcomes(result, tally)
        if next(iter(specs.values())).declared and data["declared"]:
            declared, outcome_set = against_declared(specs, tally, whole=whole)
            tested += (outcome_set,)
            if all_there:
                _show_declared(result, declared)
    _correct_predictions(result, tested, all_there=all_there)


def _settings(captures: Sequence[Capture]) -> dict[Path, Setting]:
    """Return what stands for each capture's setting: its series, since a capture does not name its variables."""
    series = {each.folder: (each.request.pins and each.request.pins.series) or "" for each in captures}
    # With a withheld value, a capture of format 1 has the plain series and a later one the keyed.
    key, known = StoreKey.find(captures[0].folder.parent), set(series.values())
    keyed = {each: key.conceal(each) for each in known if key and key.conceal(each) in known}
    return {folder: (("series", keyed.get(each, each)),) for folder, each in series.items()}


def _show_declared(result: Rechecked, declared: Declared) -> None:
    result.data["declared"] = asdict(declared)
    result.data["outcomes"] = [
        each | {"declared": label(each["value"]) not in declared.outside} for each in result.data["outcomes"]
    ]


def _trials(stated: Mapping[Setting, Stated], tally: SweepTally, find: Find, per_process: int) -> list[Trial]:
    captures: dict[Setting, list[Capture]] = {setting: [] for setting in stated}
    if per_process == 1:
        for taken in (*tally.samples, *tally.refuting):
            if capture := find(taken.run.name):
                captures[taken.point.setting].append(capture)
    return [Trial(stated[setting], own) for setting, own in captures.items()]


def _correct_verdict(result: Rechecked, refutation: Refutation | None) -> None:
    if not refutation:
        return
    result.corrections.append(f"the verdict was stored as {result.data['verdict']}")
    result.data |= {
        "verdict": refutation.verdict,
        "reason": refutation.reason,
        "next_step": f"Run the {result.data['kind']} again.",
        "notes": [],
        "confidence": None,
        "reference": None,
        "check": None,
    }


def _correct_predictions(result: Rechecked, tested: Sequence[Tested], *, all_there: bool) -> None:
    stored = {each["name"]: Tested(**each) for each in result.data.get("predictions", ())}
    shown = dict(stored)
    for now in tested:
        before = stored.get(now.name)
        if WITHHELD in now.claim or (before and (before.status, before.claim) == (now.status, now.claim)):
            continue
        was_untested = not before or before.status == "untested"
        if now.status == "falsified" or (all_there and not was_untested):
            shown[now.name] = now
            if not before or before.status != now.status:
                was = f"stored as {before.status}" if before else "left out"
                result.corrections.append(f"the prediction {now.name!r} was {was}")
    for name in sorted(stored.keys() - {each.name for each in tested}):
        if all_there and stored[name].status == "held":
            shown[name] = Tested(name, stored[name].claim, "untested", "no capture has it on record")
            result.corrections.append(f"the prediction {name!r} was stored as held")
    result.data["predictions"] = list(map(asdict, shown.values()))


def _correct_outcomes(result: Rechecked, tally: SweepTally) -> None:
    stored = {json.dumps(each["value"]): each for each in result.data["outcomes"]}
    counts = [(json.dumps(each.value), each.count) for each in tally.outcomes]
    samples = sum(each.count for each in tally.outcomes)
    claimed = [(json.dumps(each["value"]), each["count"]) for each in result.data["outcomes"]]
    if sorted(claimed) == sorted(counts) and result.data["samples"] == samples:
        return
    result.corrections.append("the outcomes were stored with other counts")
    unlisted: Json = {"seed": None, "variables": {}, "declared": None}
    result.data["samples"] = samples
    result.data["outcomes"] = [
        stored.get(json.dumps(each.value), unlisted | {"reload": each.reload})
        | {
            "value": each.value,
            "label": label(each.value),
            "count": each.count,
            "reproduced": each.reproduced,
            "settings": [],
        }
        for each in tally.outcomes
    ]
