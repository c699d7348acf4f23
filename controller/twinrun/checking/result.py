"""What a check found, with how much was compared and how far it can be trusted."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from twinrun.captures.capture import Capture
from twinrun.captures.log import EventLog
from twinrun.captures.unhooked import unhooked
from twinrun.compare.captures import compare_outputs
from twinrun.compare.events import differing_fields
from twinrun.compare.files import Difference
from twinrun.structures.walk_settings import walk_settings
from twinrun.verdicts.conclusion import Conclusion
from twinrun.verdicts.judgement import Judgement
from twinrun.verdicts.luck import unseen_rate
from twinrun.verdicts.unlisted import differing_unlisted, unlisted_notes

_PAIRS = 4


@dataclass(frozen=True)
class Confidence:
    """How much evidence an agreement rests on."""

    runs: int
    replayed: bool
    """Whether one of `runs` is the logged run whose values the others are pinned to."""
    files: int
    bytes: int
    """In each run, as are `files` and `events`."""
    events: int
    coincidence: float | None
    """The chance of the pinned runs' agreement if the pins did nothing."""
    two_outcomes: float
    """The chance of this agreement in a program with two equally likely outcomes."""
    unseen_rate: float | None
    """A variation at least this frequent would have shown 19 times in 20."""


@dataclass(frozen=True)
class CheckResult(Conclusion):
    captures: tuple[Capture, ...]
    confidence: Confidence | None
    differences: tuple[Difference, ...]
    """Between the first two runs that disagree."""
    same_places: bool | None
    """Whether all disagreeing runs differ in the same places. None with only one pair to go by."""
    differing_events: tuple[str, ...]
    """The fields, as `hook.field`, that differ among the runs whose outputs agree."""
    across_guests: bool | None = None
    """True if the agreeing runs span several guests, False if runs disagree only between guests."""
    order_seed: int | None = None
    """The seed from which the order of the arms was drawn. `captures` are in that order."""

    @property
    def reference(self) -> Capture:
        """The last of the runs that carry the verdict or, if none does, the last run."""
        agreeing = [each for each in self.captures if each.folder.name in self.judgement.agreeing]
        return (agreeing or self.captures)[-1]

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {
            "reference": str(self.reference.folder) if self.confidence else None,
            "captures": [str(capture.folder) for capture in self.captures],
            "runs": [
                {
                    "capture": str(each.folder),
                    "role": each.request.role,
                    "arm": each.arm,
                    "guest": each.request.guest,
                    "outputs": each.outputs,
                }
                for each in self.captures
            ],
            "confidence": self.confidence and asdict(self.confidence),
            "refuted_by": self.judgement.refuted_by,
            "differences": list(map(asdict, self.differences)),
            "same_places": self.same_places,
            "differing_events": self.differing_events,
            "across_guests": self.across_guests,
            "order_seed": self.order_seed,
        }


def conclude(judgement: Judgement, captures: list[Capture], history: list[Capture]) -> CheckResult:
    named = {capture.folder.name: capture for capture in history + captures}
    agreeing = [named[name] for name in judgement.agreeing]
    distinct = list({named[name].result: named[name] for name in judgement.differing}.values())
    pairs = [compare_outputs(distinct[0], other) for other in distinct[1 : 1 + _PAIRS]]
    places = [{difference.path for difference in pair.differences} for pair in pairs]
    hooked = [each for each in agreeing if each.arm == agreeing[-1].arm and each.calls]
    events, event_notes = _compare_events(hooked)
    calls = sum((Counter(each.calls) for each in captures), Counter[str]())
    silent = [
        name for name in (captures[0].calls if judgement.verdict != "inconclusive" else ()) if not calls[name]
    ]
    compared = [note for pair in pairs[:1] for note in pair.notes]
    unlisted = differing_unlisted(agreeing)
    notes = [*judgement.notes, *compared, *event_notes, *unlisted_notes(unlisted)]
    notes += [f"Never called: {', '.join(silent)}."] if silent else []
    notes += dict.fromkeys(sentence for capture in captures for sentence in unhooked(capture))
    return CheckResult(
        judgement,
        tuple(captures),
        _confidence(agreeing, judgement) if agreeing else None,
        pairs[0].differences if pairs else (),
        all(each == places[0] for each in places) if len(places) > 1 else None,
        events,
        notes=tuple(notes),
        differing_unlisted=unlisted,
    )


def _confidence(agreeing: list[Capture], judgement: Judgement) -> Confidence:
    last = agreeing[-1]
    return Confidence(
        runs=len(agreeing),
        replayed=(agreeing[0].arm, last.arm) == ("log", "pin"),
        files=len(last.outputs),
        bytes=sum(digest["size"] for digest in last.outputs.values()),
        events=sum(last.calls.values()),
        coincidence=judgement.coincidence,
        two_outcomes=0.5 ** (len(agreeing) - 1),
        unseen_rate=unseen_rate(len(agreeing)),
    )


def _compare_events(hooked: list[Capture]) -> tuple[tuple[str, ...], list[str]]:
    """The verdict is about outputs, but a user who logs a generator's state wants to know if that agrees too."""
    if not hooked:
        return (), []
    first, *others = map(EventLog, hooked)
    found = [difference for other in others for difference in differing_fields(first, other)]
    names = list(dict.fromkeys(f"{each.hook}.{each.field}" for each in found))
    counts = [name for name in hooked[0].calls if len({each.calls[name] for each in hooked}) > 1]
    arm = "pinned" if hooked[0].arm == "pin" else "logged"
    walks = " Walks were not compared: `twinrun diff` does that." * bool(walk_settings(hooked[0]))
    if not names and not counts:
        return (), [f"The events of the {arm} runs are equal too.{walks}"]
    what = ", ".join(names + [f"how often {name} is called" for name in counts])
    spared = arm == "pinned" and not counts and not any(each.pinned_calls for each in found)
    return (*names, *counts), [
        f"The {arm} runs' events differ in {what}{', but in no pinned call' * spared}.{walks}"
    ]
