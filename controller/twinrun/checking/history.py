"""What stored runs say about today's agreement."""

from dataclasses import dataclass

from twinrun.runner.job import Arm
from twinrun.verdicts.evidence import Evidence, Run, agree
from twinrun.verdicts.standard import FULL
from twinrun.verdicts.surroundings import libraries_unlike, variables_unlike
from twinrun.wording import first_few

_LISTED = 4


@dataclass(frozen=True)
class Dissent:
    """A stored run whose result is not the one that today's runs of its arm agree on."""

    run: Run
    libraries: tuple[str, ...]
    """The program's own libraries of which it had another build."""
    variables: tuple[str, ...]
    """The environment variables in which it differed."""
    guessed_wait: bool
    """Whether it was a bare run that waited for a time of its own choosing, in place of a hook."""
    other_guest: bool
    """Whether it was on a guest that has no run today, and all of whose stored runs agree with it."""

    @property
    def refutes(self) -> bool:
        """Whether it was a true twin of today's runs, as far as anything on record shows."""
        return not (self.libraries or self.variables or self.guessed_wait or self.other_guest)

    def differences(self) -> str:
        """Say in words how its surroundings differed from those of today's runs."""
        parts = []
        if self.libraries:
            parts.append(f"its libraries ({first_few(self.libraries, _LISTED)})")
        if self.variables:
            parts.append(f"its environment ({first_few(self.variables, _LISTED)})")
        if self.guessed_wait:
            parts.append("how long it waited in place of a hook")
        if self.other_guest:
            parts.append(f"its guest ({self.run.guest})")
        return " and ".join(parts)


def dissent(evidence: Evidence, *arms: Arm, role: str = "main") -> list[Dissent]:
    """Return the stored runs that contradict one of these arms. An arm that varies today has none."""
    found = []
    for arm in arms:
        today = evidence.of(arm, role=role)
        if today and agree(today):
            stored = evidence.stored(arm, role=role)
            found += [_compared(run, today, evidence) for run in stored if run.result != today[0].result]
    return found


def all_dissent(evidence: Evidence) -> list[Dissent]:
    """Return the stored runs that contradict any arm of either workload."""
    return dissent(evidence, *evidence.arms) + dissent(evidence, *evidence.arms, role="control")


def refuting(evidence: Evidence, *arms: Arm, role: str = "main") -> list[Run]:
    """Return the stored runs that contradict one of these arms, and were true twins of today's."""
    return [stored.run for stored in dissent(evidence, *arms, role=role) if stored.refutes]


def runs_to_agree(evidence: Evidence, *arms: Arm, role: str = "main") -> int:
    """Return how many of today's runs in these arms must agree.

    A stored run with another result and other surroundings may have met a rare variation all the same.
    Twice the usual number of runs must then agree, of which earlier checks may supply half.
    """
    usual = evidence.standard.agreeing
    if not dissent(evidence, *arms, role=role):
        return usual
    today = evidence.of(*arms, role=role)
    confirming = [
        run
        for run in evidence.stored(*arms, role=role)
        if run.result == today[0].result and _compared(run, today, evidence).refutes
    ]
    return max(usual, 2 * usual - len(confirming))


def stored_reference(evidence: Evidence, role: str) -> Run | None:
    """Return a stored bare run that can be the first of the runs that must agree, or None.

    The first run of an agreement only sets the result that the others must repeat. A stored run does that as well,
    if it would have refuted any other result. No second one may count, since it cannot show how today's program acts.
    """
    today = evidence.of("bare", role=role)
    if evidence.standard != FULL or not today or dissent(evidence, "bare", "log", role=role):
        return None
    guests = {run.guest for run in today}
    for run in reversed(evidence.stored("bare", role=role)):
        is_twin = run.guest in guests and _compared(run, today, evidence).refutes
        if is_twin and run.result == today[0].result:
            return run
    return None


def notes_on(found: list[Dissent]) -> list[str]:
    """Name the stored runs with another result, together with what else was different about them."""
    groups: dict[str, list[str]] = {}
    for stored in found:
        groups.setdefault(stored.differences(), []).append(stored.run.name)
    notes = []
    for differences, runs in groups.items():
        note = f"The stored run {runs[-1]} has another result"
        if len(runs) > 1:
            note += f" (as do {len(runs) - 1} more like it)"
        if differences:
            note += f", but it also differed in {differences}, so today's runs decide"
        notes.append(f"{note}.")
    return notes


def _compared(stored: Run, today: list[Run], evidence: Evidence) -> Dissent:
    """Return a stored run with all that set it apart from today's."""
    return Dissent(
        stored,
        tuple(libraries_unlike(stored.libraries, [run.libraries for run in today])),
        tuple(variables_unlike(stored.environment, [run.environment for run in today])),
        guessed_wait=stored.arm == "bare" and stored.role in evidence.guessed_waits,
        other_guest=_only_its_guest_differs(stored, evidence),
    )


def _only_its_guest_differs(stored: Run, evidence: Evidence) -> bool:
    """Return whether a stored run's result could be that of its machine, which no run of today's has tried."""
    if any(run.guest == stored.guest for run in evidence.runs):
        return False
    # Bare and logged runs are twins too, so a guest on which those differ has not agreed with itself.
    arms: tuple[Arm, ...] = ("pin",) if stored.arm == "pin" else ("bare", "log")
    return agree(run for run in evidence.stored(*arms, role=stored.role) if run.guest == stored.guest)
