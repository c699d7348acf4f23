"""Checks that a probe's binary is the target's, and that each of its places can be hooked."""

from contextlib import closing
from dataclasses import dataclass, replace

from twinrun.captures.capture import Capture
from twinrun.captures.note_kinds import MisplacedNote, PatchNote, PendingNote, PlaceNote
from twinrun.captures.notes import read_notes
from twinrun.captures.unhooked import unhooked
from twinrun.probe.plan import Plan
from twinrun.progress import Progress
from twinrun.running.misplaced import misplaced
from twinrun.running.order import Order
from twinrun.running.scheduler import Scheduler
from twinrun.running.scratch import ScratchStore, scratch_folder
from twinrun.wording import count, in_function


@dataclass(frozen=True)
class Item:
    """One thing that `doctor` checked, and what it found."""

    name: str
    found: str
    fix: str | None = None
    """What to do about it, or None if all is well."""


def probe_items(scheduler: Scheduler, plan: Plan, progress: Progress) -> list[Item]:
    """Start the probe's program under its hooks, and report on its binary and its places.

    The program is ended as soon as it is hooked, unless a place waits for a later module or program.
    """
    progress("starting the program")
    with closing(ScratchStore(scratch_folder("doctor"))) as scratch:

        def trial(tried: Plan) -> Capture:
            order = Order(tried, "log", scratch, allow_misplaced=True)
            return scheduler.take(order, progress)

        capture = trial(replace(plan, workload={**plan.workload, "steps": []}))
        if (binary := _binary_item(plan, capture)).fix:
            return [binary]
        notes = read_notes(capture)
        if (notes.of(PendingNote) or unhooked(capture)) and not notes.of(MisplacedNote):
            capture = trial(plan)
        items = [binary, *_place_items(plan, capture)]
    ending = capture.run.ending
    if ending.how in ("crashed", "failed") and all(item.fix is None for item in items):
        items.append(Item("program", ending.detail, "See whether it runs with `--arm bare`."))
    return items


def _binary_item(plan: Plan, capture: Capture) -> Item:
    found, wanted = capture.run.files_before["binary"], plan.workload["sha256"]
    if found is None:
        return Item("binary", "it cannot be read", "Correct `target.binary`.")
    if wanted not in (None, found):
        fix = "Install the build that the addresses are from. If this is that build, correct `target.sha256`."
        return Item("binary", f"its SHA-256 is {found}, and the target's is {wanted}", fix)
    if wanted is None:
        return Item("binary", f"SHA-256 {found}, and the probe names none")
    return Item("binary", f"SHA-256 {found}, the target's")


def _place_items(plan: Plan, capture: Capture) -> list[Item]:
    """Return an item for each hook that is wrong in itself, and then one for each place."""
    items = []
    faults_by_place = {}
    for wrong in misplaced(plan, capture):
        if wrong.place is None:
            items.append(Item(f"hook {wrong.subject}", wrong.cause, f"Correct it at {wrong.line}."))
        else:
            faults_by_place[wrong.place] = wrong
    notes = read_notes(capture)
    refused = {note.place for note in notes.of(MisplacedNote)}
    trapped = {note.place for note in notes.of(PatchNote) if note.way == "trap"}
    absent = {note.place for note in notes.of(PendingNote)}
    for number, place in enumerate(plan.instrument["places"]):
        name = f"place {place['text']}"
        hooks = [hook for hook in plan.instrument["hooks"] if hook["at"] == number]
        if fault := faults_by_place.get(number):
            items.append(Item(name, f"{fault.line}: {fault.cause}", fault.fix))
        elif (space := notes.space_with(number)) and number not in refused:
            found = space.name(space.places[number])
            if (function := notes.functions.at(found)) != place["text"] and place["kind"] != "symbol":
                found = in_function(found, function)
            if place.get("every"):
                matches = sum(note.matches for note in notes.of(PlaceNote) if note.place == number)
                found = count(matches, "function")
            if number in trapped:
                found += ", hooked with a trap, which is slow: there is no room for a jump"
            elif any("watchpoint" not in hook for hook in hooks):
                found += ", hooked"
            items.append(Item(name, found))
        elif number in refused | absent and hooks and all(hook["optional"] for hook in hooks):
            items.append(Item(name, "absent, and optional"))
    return items
