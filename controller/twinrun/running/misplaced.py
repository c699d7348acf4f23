"""What the agent could not hook, in the probe's own terms."""

from dataclasses import dataclass

from twinrun import numbers
from twinrun.captures.address_space import Note
from twinrun.captures.capture import Capture
from twinrun.captures.notes import Notes
from twinrun.errors import suggest
from twinrun.probe.plan import Plan
from twinrun.runner.job import Place


@dataclass(frozen=True)
class Misplaced:
    place: int | None
    """None for a hook that does not suit this program, wherever it is."""
    subject: str
    line: str
    cause: str
    fix: str


def misplaced(plan: Plan, capture: Capture) -> list[Misplaced]:
    """Leaves out a place that only optional hooks have."""
    if not (instrument := capture.request.instrument):
        return []
    notes, where = Notes(capture), plan.probe.document.where
    found = [
        Misplaced(
            None, note["hook"], where("hooks", note["hook"]), note["error"], "Correct it and run again."
        )
        for note in _refusals(notes)
    ]
    optional = {hook["at"] for hook in instrument["hooks"] if hook["optional"]}
    optional -= {hook["at"] for hook in instrument["hooks"] if not hook["optional"]}
    wrong = {note["place"]: note for note in notes.of("misplaced")}
    # A module may never have loaded only because the program crashed first.
    for note in notes.of("pending") if capture.run["ending"]["how"] != "crashed" else ():
        if not notes.space_with(note["place"]) and not wrong.get(note["place"], {}).get("similar"):
            wrong[note["place"]] = note | wrong.get(note["place"], {}) | {"similar": note["similar"]}
    for number, note in wrong.items():
        # A place that is ambiguous is not absent, so it is wrong for an optional hook too.
        if number not in optional or "fix" in note:
            place = instrument["places"][number]
            lacking = f"is named {place['module']}" if place.get("module") else "has that symbol"
            cause = note.get("error") or f"no module that the program loaded {lacking}"
            if not note.get("error") and _needs_target(place):
                cause = "it is a place in the target, and none of the run's programs is known to be that"
            cause += "".join(f". {each.removesuffix('.')}" for each in capture.run.get("unhooked", []))
            if (meant := _meant(place)) != place["text"]:
                cause = f"it is {meant}, and {cause}"
            known = [*note["similar"], *plan.probe.spec.target.addresses, *plan.places.named]
            fix = note.get("fix") or _correction(place.get("name", ""), known)
            if not note.get("error") and _needs_target(place):
                fix = "Give the path of the program that the address belongs to as `target.binary`."
            found.append(Misplaced(number, place["text"], plan.places.lines[number], cause, fix))
    return found


def _correction(name: str, known: list[str]) -> str:
    """Suggest the known name that is this one in some class or namespace, or else the closest."""
    for each in known:
        if each.endswith(f"::{name}"):
            return f"Did you mean {each!r}?"
    overloads = [each for each in known if each.startswith(name.partition("(")[0] + "(")]
    if overloads:
        return suggest(name, overloads)
    return suggest(name, known, "Correct it, or give its address under `target.addresses`.")


def _refusals(notes: Notes) -> list[Note]:
    """Return a note for each hook that does not suit the target, or another program that has its place."""
    unsuited = [
        note for note in notes.of("unsuited") if note["place"] in notes.space_in(note["process"]).places
    ]
    return list({note["hook"]: note for note in [*unsuited, *notes.of("refused")]}.values())


def _needs_target(place: Place) -> bool:
    if place["kind"] == "callee":
        return _needs_target(place["call"])
    if place["kind"] == "several":
        return any(map(_needs_target, place["members"]))
    return place["kind"] != "symbol" and place["module"] is None


def _meant(place: Place) -> str:
    """What a name stands for, since the line that gives it may be in another file."""
    if place["kind"] == "callee":
        name, call = str(place["call"]["text"]), _meant(place["call"])
        return f"the callee at {name}" + f" ({call})" * (call != name)
    if place["kind"] == "address" and numbers.address(place["text"]) is None:
        return f"{int(place['address'], 16) + place['offset']:#010x}"
    return str(place["text"])
