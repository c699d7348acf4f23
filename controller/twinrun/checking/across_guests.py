"""What a check shows when its twins ran on different guests."""

from collections.abc import Mapping

from twinrun.verdicts.evidence import Evidence, Run, agree, differing_files
from twinrun.verdicts.judgement import Judgement


def across_guests(
    judgement: Judgement, evidence: Evidence, guests: Mapping[str, str]
) -> tuple[bool | None, tuple[str, ...]]:
    """Whether agreement held across machines, and a note that says so. `guests` has each run's, by its name."""
    if len(set(guests.values())) < 2:
        return None, ()
    if judgement.verdict in ("reproducible", "reproducible-when-pinned"):
        agreeing = dict.fromkeys(guests[name] for name in judgement.agreeing)
        if len(agreeing) < 2:
            return None, ("The runs that agree were on one guest, so they say nothing of the others.",)
        return True, (f"Agreement held across machines: {', '.join(agreeing)}.",)
    if any(run.faults for run in evidence.runs):
        return None, (
            f"The run that failed was on {next(guests[run.name] for run in evidence.runs if run.faults)}.",
        )
    main = _by_guest([run for run in evidence.runs if run.role == "main"], guests)
    if differing_files(runs[0] for runs in main.values()):
        return None, (f"The binary or a watched file is not the same on {', '.join(main)}.",)
    runs = evidence.of("pin") or evidence.of("bare")
    if judgement.verdict != "varies" or agree(runs):
        return None, ()
    groups = _by_guest(runs, guests)
    if not all(map(agree, groups.values())):
        why = "runs on one and the same guest differ too"
    elif all(len(each) > 1 for each in groups.values()):
        why = "each guest agrees with itself, so compare their paths, environments and libraries"
    else:
        why = "check on one guest to see whether the machines are the cause"
    return False, (f"Agreement did not hold across {', '.join(groups)}: {why}.",)


def _by_guest(runs: list[Run], guests: Mapping[str, str]) -> dict[str, list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(guests[run.name], []).append(run)
    return groups
