"""Takes secrets out of what a capture or a finding says outside `private/`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from twinrun.captures.concealed import StoreKey
from twinrun.captures.request import PublicWorkload
from twinrun.probe.withheld import WITHHELD, Withheld
from twinrun.runner.job import Step, Workload
from twinrun.runner.record import RunRecord

_PROSE = frozenset({"reason", "next_step", "notes", "detail", "claim", "description", "set_aside", "why"})
"""The keys of a finding whose text may quote a value. The others hold names, numbers and the program's outputs."""

Aliases = Mapping[tuple[str, str], str]
"""What a finding calls each withheld value of a sweep, by its variable and the value."""


def labelled_publicly(workload: Workload, withheld: Withheld) -> Workload:
    """Return the workload with step labels that the runner may repeat in its errors."""

    def relabelled(step: Step) -> Step:
        number, bracket, rest = step["label"].partition(" (")
        return {**step, "label": number + bracket + withheld.from_part("steps", rest)}

    return {**workload, "steps": list(map(relabelled, workload["steps"]))}


def public_workload(workload: Workload, withheld: Withheld) -> PublicWorkload:
    """Return the workload without the environment's values or what the steps type, either of which may be a secret."""
    settings = {key: value for key, value in workload.items() if key not in ("env", "steps", "inputs")}
    public = {
        **withheld.from_parts(settings),
        "binary": withheld.from_part("target", workload["binary"]),
        "inputs": [
            {**file, "path": withheld.from_part("inputs", file["path"])} for file in workload["inputs"]
        ],
        "env": sorted(workload["env"]),
        "steps": [step["label"] for step in labelled_publicly(workload, withheld)["steps"]],
    }
    return PublicWorkload(**public)


def public_record(record: RunRecord, withheld: Withheld, key: StoreKey | None) -> RunRecord:
    """Return the record without the withheld values. Only a run that has any has a `key`."""
    if key is None:
        return record
    # The program may have put a password into a file's name, or into a file whose digest would betray it.
    unlisted = {
        withheld.from_prose(name): key.conceal(digest)[: len(digest)]
        for name, digest in (record.unlisted or {}).items()
    }
    return replace(
        record,
        ending=replace(record.ending, detail=withheld.from_prose(record.ending.detail)),
        missing=withheld.from_part("outputs", record.missing),
        stale=withheld.from_part("outputs", record.stale),
        unlisted=unlisted,
        unhooked=[withheld.from_prose(sentence) for sentence in record.unhooked or []],
    )


def aliases_of(vary: Mapping[str, list[str]], withheld: Withheld) -> Aliases:
    """Number the withheld values in the order given, so that a sweep's settings can still be told apart."""
    return {
        (name, value): f"{WITHHELD}-{number}"
        for name, values in vary.items()
        if name in withheld.variables
        for number, value in enumerate(dict.fromkeys(values), 1)
    }


def public_finding(finding: dict[str, Any], withheld: Withheld, aliases: Aliases) -> dict[str, Any]:
    """Return a finding's JSON without the withheld values."""
    if not withheld:
        return finding
    settings = {f"{name}={value}": f"{name}={alias}" for (name, value), alias in aliases.items()}
    longest_first = sorted(settings, key=len, reverse=True)
    a_setting = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w)")

    def public(node: Any, key: str, *, prose: bool) -> Any:
        """Return one part of the JSON. `key` is the nearest key above it, and `prose` says if any was in `_PROSE`."""
        if key == "variables" and isinstance(node, dict):
            return {name: aliases.get((name, value), value) for name, value in node.items()}
        if isinstance(node, dict):
            return {name: public(child, name, prose=prose or name in _PROSE) for name, child in node.items()}
        if isinstance(node, list | tuple):
            return [public(child, key, prose=prose) for child in node]
        if not (prose and isinstance(node, str)):
            return node
        if settings:
            node = a_setting.sub(lambda found: settings[found[0]], node)
        if key == "claim":
            node = withheld.from_part("sweep", withheld.from_part("predictions", node))
        return withheld.from_prose(node)

    result: dict[str, Any] = public(finding, "", prose=False)
    if result.get("declared"):
        result["declared"] = withheld.from_part("sweep", result["declared"])
    return result
