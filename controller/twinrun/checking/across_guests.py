"""Says what a check shows when its twins ran on different guests."""

from collections.abc import Mapping
from typing import NamedTuple

from twinrun.verdicts.evidence import Evidence, Run, agree, differing_files
from twinrun.verdicts.judgement import Judgement


class AcrossGuests(NamedTuple):
    held: bool | None
    """Whether agreement held across machines, or None if the runs cannot tell."""
    note: str | None = None


def across_guests(judgement: Judgement, evidence: Evidence, guests: Mapping[str, str]) -> AcrossGuests:
    """Return what part the machines had in a verdict. `guests` has each run's guest, by the run's name."""
    if len(set(guests.values())) < 2:
        return AcrossGuests(None)
    if judgement.verdict in ("reproducible", "reproducible-when-pinned"):
        agreeing = dict.fromkeys(guests[name] for name in judgement.agreeing)
        if len(agreeing) < 2:
            return AcrossGuests(
                None, "The runs that agree were on one guest, so they say nothing of the others."
            )
        return AcrossGuests(True, f"Agreement held across machines: {', '.join(agreeing)}.")
    if failed := [run for run in evidence.runs if run.faults]:
        return AcrossGuests(None, f"The run that failed was on {guests[failed[0].name]}.")
    main = _by_guest([run for run in evidence.runs if run.role == "main"], guests)
    if differing_files(runs[0] for runs in main.values()):
        return AcrossGuests(None, f"The binary or a watched file is not the same on {', '.join(main)}.")
    runs = evidence.of("pin") or evidence.of("bare")
    if judgement.verdict != "varies" or agree(runs):
        return AcrossGuests(None)
    groups = _by_guest(runs, guests)
    if not all(map(agree, groups.values())):
        why = "runs on one and the same guest differ too"
    elif all(len(group) > 1 for group in groups.values()):
        why = "each guest agrees with itself, so compare their paths, environments and libraries"
    else:
        why = "check on one guest to see whether the machines are the cause"
    return AcrossGuests(False, f"Agreement did not hold across {', '.join(groups)}: {why}.")


def _by_guest(runs: list[Run], guests: Mapping[str, str]) -> dict[str, list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(guests[run.name], []).append(run)
    return groups
