"""Says what the agent could not hook, in the probe's own terms."""

from dataclasses import dataclass

from msgspec.structs import replace

from twinrun import numbers
from twinrun.captures.capture import Capture
from twinrun.captures.note_kinds import MisplacedNote, PendingNote, RefusedNote, UnresolvedNote, UnsuitedNote
from twinrun.captures.notes import Notes, read_notes
from twinrun.errors import UsageError, suggest
from twinrun.probe.plan import Plan
from twinrun.runner.job import NOT_INSTRUMENTED, Place


class MisplacedError(UsageError):
    """A run has found that a hook is not where the probe says."""


@dataclass(frozen=True)
class Misplaced:
    """A place or a hook that is wrong, with the line of the probe that gives it."""

    place: int | None
    """The place's number in the instrument, or None for a hook that does not suit this program, wherever it is."""
    subject: str
    line: str
    cause: str
    fix: str


def misplaced(plan: Plan, capture: Capture) -> list[Misplaced]:
    """Return the hooks that a run refused, and the places that it did not find and could not do without."""
    instrument = capture.request.instrument
    if not instrument:
        return []
    notes = read_notes(capture)
    found = []
    for refusal in _refusals(notes):
        line = plan.probe.document.where("hooks", refusal.hook)
        found.append(Misplaced(None, refusal.hook, line, refusal.error, "Correct it and run again."))
    optional = {hook["at"] for hook in instrument["hooks"] if hook["optional"]}
    optional -= {hook["at"] for hook in instrument["hooks"] if not hook["optional"]}
    for number, note in _unresolved_places(notes, capture).items():
        # A place that is ambiguous is not absent, so it is wrong for an optional hook too.
        if number not in optional or note.fix:
            place = instrument["places"][number]
            cause, fix = _cause(place, note, capture), _fix(place, note, plan)
            found.append(Misplaced(number, place["text"], plan.places.lines[number], cause, fix))
    return found


def _unresolved_places(notes: Notes, capture: Capture) -> dict[int, UnresolvedNote]:
    """Return the agent's note on each place that was wrong, or was still waiting for its module at the end."""
    unresolved: dict[int, UnresolvedNote] = {note.place: note for note in notes.of(MisplacedNote)}
    ending = capture.run.ending
    if ending.how == "crashed" or ending.detail.startswith(NOT_INSTRUMENTED):
        return unresolved  # The place may be missing only because the run never got as far as its module.
    for pending in notes.of(PendingNote):
        earlier = unresolved.get(pending.place)
        if not notes.space_with(pending.place) and not (earlier and earlier.similar):
            unresolved[pending.place] = replace(earlier or pending, similar=pending.similar)
    return unresolved


def _cause(place: Place, note: UnresolvedNote, capture: Capture) -> str:
    """Return why a place could not be used."""
    if note.error:
        cause = note.error
    elif _needs_target(place):
        cause = "it is a place in the target, and none of the run's programs is known to be that"
    elif place.get("module"):
        cause = f"no module that the program loaded is named {place['module']}"
    else:
        cause = "no module that the program loaded has that symbol"
    for sentence in capture.run.unhooked or []:
        cause += f". {sentence.removesuffix('.')}"
    meant = _meant(place)
    return cause if meant == place["text"] else f"it is {meant}, and {cause}"


def _fix(place: Place, note: UnresolvedNote, plan: Plan) -> str:
    """Return what to do about a place that could not be used."""
    if not note.error and _needs_target(place):
        return "Give the path of the program that the address belongs to as `target.binary`."
    known = [*note.similar, *plan.probe.spec.target.addresses, *plan.places.named]
    return note.fix or _correction(place.get("name", ""), known)


def _correction(name: str, known: list[str]) -> str:
    """Suggest the known name that is this one in some class or namespace, or else the closest."""
    for other in known:
        if other.endswith(f"::{name}"):
            return f"Did you mean {other!r}?"
    overloads = [other for other in known if other.startswith(name.partition("(")[0] + "(")]
    if overloads:
        return suggest(name, overloads)
    return suggest(name, known, "Correct it, or give its address under `target.addresses`.")


def _refusals(notes: Notes) -> list[RefusedNote]:
    """Return a note for each hook that does not suit the target, or another program that has its place."""
    unsuited = [
        note for note in notes.of(UnsuitedNote) if note.place in notes.space_in(note.process or "").places
    ]
    return list({note.hook: note for note in [*unsuited, *notes.of(RefusedNote)]}.values())


def _needs_target(place: Place) -> bool:
    """Return whether a place has meaning only in the target's binary, as a bare address does."""
    if place["kind"] == "callee":
        return _needs_target(place["call"])
    if place["kind"] == "several":
        return any(map(_needs_target, place["members"]))
    return place["kind"] != "symbol" and place["module"] is None


def _meant(place: Place) -> str:
    """Return what a name stands for, since the line that gives it may be in another file."""
    if place["kind"] == "callee":
        name, call = str(place["call"]["text"]), _meant(place["call"])
        return f"the callee at {name}" if call == name else f"the callee at {name} ({call})"
    if place["kind"] == "address" and numbers.address(place["text"]) is None:
        return f"{int(place['address'], 16) + place['offset']:#010x}"
    return str(place["text"])
