"""Guests that exist only on paper, for putting the real planning and the real rules through many checks and hunts."""

import math
from dataclasses import dataclass, field, replace

from twinrun.checking.judge import judge
from twinrun.checking.plan import Planner
from twinrun.checking.slot import Prerequisites
from twinrun.hunting.questions import Answer, Questions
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
            delayed = math.floor(self.now + 0.15) + slot.delay + 0.04 if slot.delay else self.now
            started = max(delayed, next_second(slot.later_than)) + self.lot.uniform(0, 0.05)
            seconds = self.seconds * (self.slowness if slot.guest == "vm1" else 1)
            run = Run(
                str(len(evidence.runs) + len(taken)),
                slot.arm,
                "",
                started,
                started + seconds,
                slot.role,
                cost=seconds,
                replays=evidence.of("log")[0].name if self.replays and slot.arm == "pin" else None,
                guest=slot.guest,
            )
            taken.append(replace(run, result=str(self.program(run, evidence))))
        assert len({slot.guest for slot in slots}) == len(slots)
        self.now = max(run.ended for run in taken)
        self.rounds.append(len(slots))
        return replace(evidence, runs=(*evidence.runs, *taken))
