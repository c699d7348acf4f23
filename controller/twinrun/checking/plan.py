"""Decides which runs a check takes next, and when it has enough. docs/verdicts.md gives these rules in words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import cycle, islice
from random import Random

from twinrun.checking import spread
from twinrun.checking.foresight import with_imagined
from twinrun.checking.history import refuting
from twinrun.checking.judge import judge
from twinrun.checking.slot import Prerequisites, Slot
from twinrun.probe.plan import Plan
from twinrun.runner.job import Arm
from twinrun.verdicts.evidence import Evidence, agree, apart, results
from twinrun.verdicts.standard import standard_for

CHEAP_SECONDS = 1.5
"""What an arm may spend on runs beyond those that the verdict needs, to catch rarer variation."""
MOST_CHEAP_RUNS = 10
_SPACED_EXTRAS = 6
"""Among this many of the runs that the judge asks for, each bare one waits for a new second."""
_ENOUGH_TO_EXPLAIN = 3
"""How many disagreeing runs it takes to say whether they always differ in the same places."""
_ROUNDS_AHEAD = 3
"""How many rounds a check looks ahead, when it has several guests."""

TakeRound = Callable[[Evidence, list[Slot]], Evidence]
"""Takes these runs at the same time. Once all have ended, it adds them to the evidence in the same order."""


def before_any_run(plans: Mapping[str, Plan]) -> Evidence:
    """Return the evidence that a check starts from. `plans` has one for `main`, and perhaps one for `control`."""
    return Evidence(
        runs=(),
        arms=_arms_of(plans["main"]),
        has_control="control" in plans,
        compares_events="events" in plans["main"].workload,
        guessed_waits=tuple(role for role, plan in plans.items() if _acts_on_a_guess(plan)),
    )


def _arms_of(plan: Plan) -> tuple[Arm, ...]:
    """Return the probe's arms. The log arm goes first, so that a wrong hook shows at once."""
    if not plan.probe.spec.has_bare_outputs:
        return ("log", "pin") if plan.has_pins else ("log",)
    if plan.has_pins:
        return ("log", "bare", "pin")
    if plan.probe.spec.is_instrumented:
        return ("log", "bare")
    return ("bare",)


def _acts_on_a_guess(plan: Plan) -> bool:
    """Return whether a step acts on the program after `wait_hook`, for which a bare run waits a set time."""
    verbs = [step["do"] for step in plan.workload["steps"]]
    if "wait_hook" not in verbs:
        return False
    later = verbs[verbs.index("wait_hook") :]
    return any(not verb.startswith("wait_") and verb != "sleep" for verb in later)


class Planner:
    """Takes a check's runs in rounds, with one run or none for each guest, until they carry a verdict.

    A round is judged only when all its runs have ended, so nothing depends on which guest is the quickest. `asked`
    is the least number of runs for each arm, if the user has given one.

    `lot` draws the arm of each run. A fixed order could keep step with something in the program, such as two
    save slots that it uses in turn, and the difference would then pass for the doing of the hooks or pins.
    """

    def __init__(
        self, asked: int | None, lot: Random, guests: Sequence[str], prerequisites: Prerequisites
    ) -> None:
        self._asked, self._lot, self._guests, self._prerequisites = asked, lot, guests, prerequisites
        self._extras: int | None = None
        """How many runs have been taken since every arm had its first few, or None until then."""

    def gather(self, evidence: Evidence, take: TakeRound) -> Evidence:
        """Return the evidence with all the runs that its verdict needs."""
        evidence = replace(evidence, standard=standard_for(self._asked))
        while slots := self._next_round(evidence):
            evidence = with_round(evidence, slots, take)
        return evidence

    def foresee(self, evidence: Evidence, most: int, lot: Random) -> list[Slot]:
        """Return the runs that one guest would be given in turn, if each had its likeliest result."""
        guests = self._present(evidence)
        foreseen: list[Slot] = []
        while len(foreseen) < most and (slot := self._next_run(evidence, lot, ahead=len(foreseen))):
            foreseen.append(slot)
            guest = spread.least_tried(evidence, slot, guests)
            evidence = with_imagined(evidence, slot, guest, self._prerequisites)
        return foreseen

    def _present(self, evidence: Evidence) -> list[str]:
        return [guest for guest in self._guests if guest not in evidence.absent] or list(self._guests)

    def _next_round(self, evidence: Evidence) -> list[Slot]:
        """Return the runs to take now. There are none when the check is over."""
        if failed := next((run for run in evidence.runs if run.faults), None):
            if failed.program_failed and not evidence.of("bare", role=failed.role):
                # Only a bare run can show whether the program fails without the hooks too.
                return [Slot(failed.role, "bare", guest=failed.guest)]
            return []
        if self._extras is None and evidence.runs and not _owed(evidence, self._asked):
            self._extras = 0
        guests = self._present(evidence)
        if len(guests) > 1:
            slots = self._round_on_several(evidence, guests)
        else:
            slot = self._next_run(evidence, self._lot)
            slots = [replace(slot, guest=guests[0])] if slot else []
        if self._extras is not None:
            self._extras += len(slots)
        return slots

    def _next_run(self, evidence: Evidence, lot: Random, ahead: int = 0) -> Slot | None:
        """Return the one run that is most needed, or None. The evidence has `ahead` imagined runs."""
        if not evidence.runs:
            # The first arm is the log arm, if there is one: the others take their values and their pace from it.
            return Slot("main", evidence.arms[0])
        if self._extras is None and (owed := _owed(evidence, self._asked)):
            arm = lot.choice(owed)
            done = evidence.of(arm)
            # Waiting for the next second is put off until halfway, as the second may end by itself.
            must_wait = len(done) >= owed.count(arm) and agree(done) and not apart(done)
            return Slot("main", arm, tuple(done[:1]) if must_wait else ())
        extra = 0 if self._extras is None else self._extras + ahead
        judgement = judge(evidence)
        if not judgement.wants or extra >= evidence.standard.extra_runs:
            return None
        if ahead and judgement.verdict != "inconclusive":
            return None  # Only real runs can show whether the machines are the cause.
        arm = lot.choice(judgement.wants.arms)
        done = evidence.of(arm, role=judgement.wants.role)
        # Bare runs in new seconds soon show up a program that reads the clock.
        spaced = not apart(done) or (arm == "bare" and extra < _SPACED_EXTRAS)
        return Slot(judgement.wants.role, arm, tuple(done) if spaced else ())

    def _round_on_several(self, evidence: Evidence, guests: list[str]) -> list[Slot]:
        """Return as many of the foreseen runs as there are guests, each with its guest and its second."""
        foreseen = self.foresee(evidence, _ROUNDS_AHEAD * max(len(guests), MOST_CHEAP_RUNS), self._lot)
        if not foreseen:
            return []
        ready = [slot for slot in foreseen if self._is_ready(evidence, slot)]
        if not ready:
            # The foreseen runs rest on a disagreement that has yet to show.
            ready = [Slot("main", "bare" if "bare" in evidence.arms else "log")]
        if not evidence.runs:
            ready = self._opening(evidence, ready, len(guests))
        elif self._extras is not None and judge(evidence).verdict == "varies":
            # The verdict stands, and every guest is to show whether it agrees with itself.
            ready = [foreseen[0]] * len(guests)
        slots = spread.first_share(ready, len(guests), self._lot)
        slots = spread.on_guests(evidence, slots, guests, self._lot)
        space_bare_runs = self._extras is not None and self._extras < _SPACED_EXTRAS
        return spread.in_own_seconds(evidence, slots, space_bare_runs=space_bare_runs)

    def _is_ready(self, evidence: Evidence, slot: Slot) -> bool:
        """Return whether a run can be taken now. The control is of use only once the program is seen to vary."""
        is_steady = "bare" in evidence.arms and agree(evidence.of("bare"))
        if slot.role == "control" and is_steady and not refuting(evidence, "bare", "log"):
            return False
        return self._prerequisites.met(evidence, slot)

    def _opening(self, evidence: Evidence, ready: list[Slot], size: int) -> list[Slot]:
        """Return the runs from which the first round is drawn."""
        if self._asked:
            # Each arm will need a run in a later second, so one of the runs that the user asked for is kept back.
            arms = dict.fromkeys(slot.arm for slot in ready)
            opening = [Slot("main", arm) for arm in arms for _ in range(self._asked - 1)]
        else:
            # Every guest takes part from the start, so that one which is unlike the others shows at once.
            unpinned = [slot for slot in ready if slot.arm != "pin"]
            opening = [*ready, *islice(cycle(unpinned), max(size - len(ready), 0))]
        # The first logged run is not left to the lot, so that a wrong hook shows at once.
        return [opening[0], *spread.first_share(opening[1:], size - 1, self._lot)]


def with_round(before: Evidence, slots: list[Slot], take: TakeRound) -> Evidence:
    """Take a round. Note which guests did not take their runs, and that a workload's first run was not drawn by lot."""
    after = take(before, slots)
    runs, absent = list(before.runs), set(before.absent)
    taken = after.runs[len(before.runs) :]
    for slot, run in zip(slots, taken, strict=True):
        is_first = all(earlier.role != run.role for earlier in runs)
        runs.append(replace(run, drawn=False) if is_first else run)
        if slot.guest and slot.guest != run.guest:
            absent.add(slot.guest)
    absent -= {run.guest for run in taken}
    return replace(after, runs=tuple(runs), absent=frozenset(absent))


def prerequisites_of(plans: Mapping[str, Plan], *, pins_replay: bool) -> Prerequisites:
    """Return what the runs of these plans must wait for."""
    return Prerequisites(pins_replay, tuple(role for role, plan in plans.items() if needs_pace(plan)))


def needs_pace(plan: Plan) -> bool:
    """Return whether a bare run has to know how long a logged run took to reach a hook."""
    return any(
        step["do"] == "wait_hook" and step["settings"]["bare"] is None for step in plan.workload["steps"]
    )


def _owed(evidence: Evidence, asked: int | None) -> list[Arm]:
    """Return each arm once for every run that it lacks, so that drawing from the list shuffles the runs."""
    owed: list[Arm] = []
    for arm in evidence.arms:
        lacking = (asked or _default_runs(evidence, arm)) - len(evidence.of(arm))
        owed += [arm] * lacking
    return owed


def _default_runs(evidence: Evidence, arm: Arm) -> int:
    """Return how many runs an arm gets before the judge is first asked."""
    done = evidence.of(arm)
    cost = min(run.cost for run in done or evidence.runs)
    affordable = max(2, min(int(CHEAP_SECONDS / cost), MOST_CHEAP_RUNS))
    unpinned = results(evidence.of("bare", "log"))
    if arm != "pin":
        # Once every unpinned run has differed from every other, more of them would say nothing new.
        always_varies = len(set(unpinned)) == len(unpinned) > 1
        return min(affordable, _ENOUGH_TO_EXPLAIN) if always_varies else affordable
    if not agree(done):
        return min(affordable, _ENOUGH_TO_EXPLAIN)
    if len(set(unpinned)) > 1:
        # The pins will have to carry the verdict. The logged run that they replay may supply the last.
        return max(affordable, evidence.standard.agreeing - 1)
    return affordable
