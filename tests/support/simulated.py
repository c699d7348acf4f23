"""Guests that exist only on paper, for putting the real planning and the real rules through many checks and hunts."""

from dataclasses import dataclass, field, replace

from twinrun.checking.judge import judge
from twinrun.checking.plan import Planner
from twinrun.checking.slot import Prerequisites
from twinrun.hunting.questions import Answer, Questions
from twinrun.runner.start_time import seconds_until_start
from twinrun.running.order import second_after
from twinrun.verdicts.evidence import Evidence, Run, next_second

ALL_ARMS = ("log", "bare", "pin")


def on_guests(program, guests=1, odd=None):
    """Return a hunt's questions to a function of the pins. The guest named `odd` adds to every result."""

    def take_round(asked):
        questions.rounds.append(len(asked))
        answers = []
        for question, guest in asked:
            result = program(question.pinned, shaken=question.shaken, later=question.later)
            answers.append(Answer(guest, f"{result} odd" if result and guest == odd else result))
        return answers

    questions = Questions(take_round, [f"vm{number}" for number in range(guests)])
    questions.rounds = []
    return questions


@dataclass
class SimulatedCheck:
    """One check. `program` gives a result from a run, which has all but that. The guest vm1 is `slowness` times slower."""

    program: object
    lot: object
    guests: int = 7
    arms: tuple = ALL_ARMS
    replays: bool = False
    control: bool = False
    seconds: float = 30.0
    slowness: float = 1.0
    clocks: dict = field(default_factory=dict)
    """By how many seconds each guest's clock is ahead."""
    lost: str | None = None
    """A guest that fails after the first round. Its runs then go to vm0."""
    rounds: list = field(default_factory=list)

    def __post_init__(self):
        began = self.now = self.lot.uniform(1000, 2000)
        names = [f"vm{number}" for number in range(self.guests)]
        planner = Planner(None, self.lot, names, Prerequisites(self.replays))
        self.evidence = planner.gather(Evidence((), self.arms, has_control=self.control), self._take)
        self.judgement = judge(self.evidence)
        self.run_lengths = (self.now - began) / self.seconds

    def _take(self, evidence, slots):
        taken = []
        for slot in slots:
            guest = "vm0" if self.rounds and slot.guest == self.lost else slot.guest
            job = {"not_before": next_second(slot.later_than)}
            if slot.delay is not None:
                job["second"] = second_after(self.now, slot.delay)
            clock = self.now + self.clocks.get(guest, 0) + 0.15
            started = clock + seconds_until_start(job, clock) + self.lot.uniform(0, 0.05)
            seconds = self.seconds * (self.slowness if guest == "vm1" else 1)
            run = Run(
                str(len(evidence.runs) + len(taken)),
                slot.arm,
                "",
                started,
                started + seconds,
                slot.role,
                cost=seconds,
                replays=evidence.of("log")[0].name if self.replays and slot.arm == "pin" else None,
                guest=guest,
            )
            taken.append(replace(run, result=str(self.program(run, evidence))))
        assert len({slot.guest for slot in slots}) == len(slots)
        self.now = max(run.ended - self.clocks.get(run.guest, 0) for run in taken)
        self.rounds.append(len(slots))
        return replace(evidence, runs=(*evidence.runs, *taken))
