"""Puts the search's questions to the guests, as many at once as there are guests.

The search asks one question at a time, and says which it expects to ask next. Those go to the guests that would
otherwise be idle, and their answers wait until they are asked for. On one guest, nothing is run ahead.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from twinrun.verdicts import machines
from twinrun.verdicts.standard import FULL

C = TypeVar("C", bound=Hashable)
_MOST_COMPARISONS = 8
"""How many rounds may go into telling a difference between guests from one between processes."""


@dataclass(frozen=True)
class Question(Generic[C]):
    """What is the result of a fresh process with these candidates pinned?"""

    pinned: frozenset[C]
    shaken: bool = False
    """Whether the clocks that are not pinned show another date, and race."""
    later: bool = False
    """Whether it starts in a later second than the last run with the same pins."""


class Answer(NamedTuple):
    guest: str
    result: str | None
    """This is None if the run broke."""


class Questions(Generic[C]):
    """Answers questions with runs. `take_round` takes one for each question at the same time, on the guest beside it."""

    def __init__(
        self, take_round: Callable[[list[tuple[Question[C], str]]], list[Answer]], guests: Sequence[str]
    ) -> None:
        self._take_round = take_round
        self.guests = list(guests)
        """The guests that are asked. One that proves to be unlike the rest is taken out."""
        self.notes: list[str] = []
        """Which guests were taken out, and why."""
        self._guests_compared = len(guests) < 2
        self._answers: defaultdict[Question[C], list[Answer]] = defaultdict(list)
        self._unread: defaultdict[Question[C], deque[Answer]] = defaultdict(deque)
        self._expected: list[Counter[Question[C]]] = []

    def __call__(self, pinned: Collection[C], *, shaken: bool = False, later: bool = False) -> str | None:
        """Return the result of a fresh process, or None if it broke. No run answers more than once."""
        question = Question(frozenset(pinned), shaken, later)
        if not self._unread[question]:
            self._ask(self._round_with(question))
        for expected in self._expected:
            if expected[question]:
                expected[question] -= 1
        return self._unread[question].popleft().result

    @contextmanager
    def expecting(self, questions: Iterable[Question[C]]) -> Iterator[None]:
        """Let idle guests answer these questions during the block, before those that an outer block expects."""
        self._expected.insert(0, Counter(questions))
        try:
            yield
        finally:
            del self._expected[0]

    def forget(self) -> None:
        """Drop all answers, because the pins' values may have changed."""
        self._answers.clear()
        self._unread.clear()

    def guests_to_compare(self) -> int:
        """Return on how many guests `compare_guests` will need a run."""
        return 0 if self._guests_compared else len(self.guests)

    def compare_guests(self, pinned: Collection[C]) -> list[str]:
        """Go on with only those guests that give one result with these pins, so that no machine passes for an input.

        Return that result, or two that the machines do not explain. Return none if the guests have been compared before.
        """
        if self._guests_compared:
            return []
        question = Question(frozenset(pinned))
        if not {answer.guest for answer in self._answers[question]}.issuperset(self.guests):
            self._ask([question] * len(self.guests))
        for _ in range(_MOST_COMPARISONS):
            sound = [(guest, result) for guest, result in self._answers[question] if result is not None]
            results = machines.by_guest(sound)
            for there in results.values():
                if len(set(there)) > 1:
                    return list(dict.fromkeys(there))[:2]
            most, *others = machines.alike(results)
            if not others or machines.chance_of_keeping_to_guests(results) <= FULL.pinned_luck:
                break
            if len({results[guest][0] for guest in self.guests if guest in results}) < 2:
                # The guests with another result have gone, before they could show that the machine is the cause.
                return [results[most[0]][0], results[others[0][0]][0]]
            self._ask([question] * len(self.guests))
        if others:
            self.notes.append(
                f"With everything pinned, runs differ between machines: {machines.how_they_differ(results)}. "
                f"The hunt and its verdict are those of {', '.join(most)} alone."
            )
        broke = dict.fromkeys(guest for guest, _ in self._answers[question] if guest not in results)
        if broke:
            self.notes.append(f"The hunt went on without {', '.join(broke)}, where the pinned program broke.")
        self._keep_to(most)
        return results[most[0]][:1]

    def _keep_to(self, guests: list[str]) -> None:
        self._guests_compared = True
        self.guests = [guest for guest in self.guests if guest in guests] or guests
        for question, answers in self._unread.items():
            self._unread[question] = deque(answer for answer in answers if answer.guest in guests)

    def _round_with(self, first: Question[C]) -> list[Question[C]]:
        """Return this question, and as many of the expected ones as there are other guests."""
        wanted = Counter([first])
        for expected in self._expected:
            wanted |= expected
        chosen: list[Question[C]] = []
        for question, times in wanted.items():
            if question == first or not question.later or self._has_earlier_twin(question, chosen):
                chosen += [question] * (times - len(self._unread[question]))
        return chosen[: len(self.guests)]

    def _has_earlier_twin(self, question: Question[C], same_round: list[Question[C]]) -> bool:
        """Return whether the runs that a `later` question must be later than have all been taken."""
        twin = Question(question.pinned)
        return bool(self._answers[twin]) and twin not in same_round

    def _ask(self, questions: list[Question[C]]) -> None:
        answers = self._take_round(list(zip(questions, self.guests, strict=False)))
        for question, answer in zip(questions, answers, strict=True):
            self._answers[question].append(answer)
            self._unread[question].append(answer)
        # A guest that has failed, or that someone else has, would make every round wait for a second run elsewhere.
        absent = set(self.guests[: len(questions)]) - {answer.guest for answer in answers}
        self.guests = [guest for guest in self.guests if guest not in absent] or self.guests
