"""What a check found, with how much was compared and how far it can be trusted."""

from dataclasses import dataclass

from twinrun.captures.capture import Capture
from twinrun.captures.faults import faults
from twinrun.captures.log import EventLog
from twinrun.captures.script import script_notice
from twinrun.captures.unhooked import unhooked
from twinrun.checking.finding import CheckFinding, Confidence, ListedRun
from twinrun.compare.events import differing_fields
from twinrun.compare.files import Difference
from twinrun.diffing.results import compare_results, result_notes, result_of
from twinrun.structures.walk_settings import walk_settings
from twinrun.verdicts.conclusion import Conclusion
from twinrun.verdicts.evidence import independent, run_of
from twinrun.verdicts.judgement import Judgement
from twinrun.verdicts.luck import unseen_rate
from twinrun.verdicts.unlisted import differing_unlisted, unlisted_notes
from twinrun.wording import first_few

_LEAST_TELLING_FIRST = ("bare", "log", "pin")
_PAIRS = 4
"""The most pairs of disagreeing runs that are compared."""


@dataclass(frozen=True)
class CheckResult(Conclusion):
    """What `check` returns."""

    captures: tuple[Capture, ...]
    confidence: Confidence | None
    """This is None unless some runs agree and carry the verdict."""
    differences: tuple[Difference, ...]
    """Where the first two runs that disagree differ."""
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
        """The run to look at: one that carries the verdict, or the first that failed, or else the most telling.

        The arms come in a random order, so the last run may be a bare one, which has no events.
        """
        if agreeing := self.judgement.agreeing:
            # The judge lists them arm by arm, with the most telling arm last.
            return next(capture for capture in self.captures if capture.folder.name == agreeing[-1])
        if failed := next(filter(faults, self.captures), None):
            return failed
        newest_first = [capture for capture in reversed(self.captures) if capture.request.role == "main"]
        return max(newest_first, key=lambda capture: _LEAST_TELLING_FIRST.index(capture.arm))

    def json_form(self) -> CheckFinding:
        return self._finding(
            CheckFinding,
            reference=str(self.reference.folder) if self.confidence else None,
            captures=[str(capture.folder) for capture in self.captures],
            runs=list(map(_listed, self.captures)),
            confidence=self.confidence,
            refuted_by=self.judgement.refuted_by,
            differences=list(self.differences),
            same_places=self.same_places,
            differing_events=self.differing_events,
            across_guests=self.across_guests,
            order_seed=self.order_seed,
            capture=str(self.reference.folder),
        )


def _listed(capture: Capture) -> ListedRun:
    request = capture.request
    return ListedRun(str(capture.folder), request.role, capture.arm, request.guest, capture.outputs)


def conclude(judgement: Judgement, captures: list[Capture], history: list[Capture]) -> CheckResult:
    """Add to a judgement what its captures show: where runs differ, and how much the agreeing ones compared."""
    by_name = {capture.folder.name: capture for capture in history + captures}
    agreeing = [by_name[name] for name in judgement.agreeing]
    one_per_result = list({result_of(by_name[name]): by_name[name] for name in judgement.differing}.values())
    pairs = [compare_results(one_per_result[0], other) for other in one_per_result[1 : 1 + _PAIRS]]
    places = {frozenset(difference.path for difference in pair.differences) for pair in pairs}
    hooked = [capture for capture in agreeing if capture.arm == agreeing[-1].arm and capture.calls]
    differing_events, event_notes = _compare_events(hooked)
    unlisted = differing_unlisted(agreeing)

    notes = list(judgement.notes)
    if pairs:
        notes += pairs[0].notes
    notes += result_notes([capture for capture in captures if not faults(capture)])
    notes += [*event_notes, *unlisted_notes(unlisted)]
    if judgement.verdict != "inconclusive" and (silent := _never_called(captures)):
        notes.append(f"Never called: {first_few(silent)}.")
    notes += dict.fromkeys(sentence for capture in captures for sentence in unhooked(capture))
    notes += dict.fromkeys(filter(None, map(script_notice, captures)))
    return CheckResult(
        judgement,
        captures=tuple(captures),
        confidence=_confidence(agreeing, judgement) if agreeing else None,
        differences=pairs[0].differences if pairs else (),
        same_places=len(places) == 1 if len(pairs) > 1 else None,
        differing_events=differing_events,
        notes=tuple(notes),
        differing_unlisted=unlisted,
    )


def _never_called(captures: list[Capture]) -> list[str]:
    """Return the hooks that fired in none of the runs."""
    return [hook for hook in captures[0].calls if not any(capture.calls.get(hook) for capture in captures)]


def _confidence(agreeing: list[Capture], judgement: Judgement) -> Confidence:
    last = agreeing[-1]
    output = last.request.workload.events
    # Runs that began together on several guests may have shared their luck, so the odds count them once.
    tries = len(independent(map(run_of, agreeing)))
    return Confidence(
        runs=len(agreeing),
        replayed=(agreeing[0].arm, last.arm) == ("log", "pin"),
        files=len(last.outputs),
        bytes=sum(digest["size"] for digest in last.outputs.values()),
        events=sum(last.calls.values()),
        output_events=sum(last.calls[hook] for hook in output["hooks"]) if output and last.calls else 0,
        coincidence=judgement.coincidence,
        two_outcomes=0.5 ** (tries - 1),
        unseen_rate=unseen_rate(tries),
    )


def _compare_events(hooked: list[Capture]) -> tuple[tuple[str, ...], list[str]]:
    """Return what differs in the events of agreeing runs, and a note that says so.

    The verdict is about outputs, but a user who logs a generator's state wants to know if that agrees too.
    """
    output = hooked[0].request.workload.events if hooked else None
    if not hooked or (output and set(output["hooks"]) == set(hooked[0].calls)):
        return (), []
    first, *others = map(EventLog, hooked)
    differences = [difference for other in others for difference in differing_fields(first, other)]
    fields = list(dict.fromkeys(f"{difference.hook}.{difference.field}" for difference in differences))
    uneven_hooks = [hook for hook in hooked[0].calls if len({run.calls[hook] for run in hooked}) > 1]
    arm = "pinned" if hooked[0].arm == "pin" else "logged"
    if fields or uneven_hooks:
        what = first_few(fields + [f"how often {hook} is called" for hook in uneven_hooks])
        in_pinned_calls = any(difference.pinned_calls for difference in differences)
        if arm == "pinned" and not uneven_hooks and not in_pinned_calls:
            what += ", but in no pinned call"
        note = f"The {arm} runs' events differ in {what}."
    else:
        note = f"The hooks recorded the same events in all the {arm} runs."
    in_outputs = output["hooks"] if output else []
    if any(walk["hook"] not in in_outputs for walk in walk_settings(hooked[0])):
        note += f" {'Other walks' if output else 'Walks'} were not compared: `twinrun diff` does that."
    return (*fields, *uneven_hooks), [note]
