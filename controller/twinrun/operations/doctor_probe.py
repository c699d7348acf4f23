"""Whether a probe's binary is the target's, and whether each of its places can be hooked."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twinrun.captures.capture import member
from twinrun.captures.store import new_id
from twinrun.errors import suggest
from twinrun.guests.session import Session
from twinrun.operations.agent import agent_blob
from twinrun.operations.take import Progress
from twinrun.probe.plan import Plan
from twinrun.runner.job import NOTES, Job, Record, Step

Note = dict[str, Any]
_CORRECT = "Correct it, or give its address under `target.addresses`."


@dataclass(frozen=True)
class Item:
    name: str
    found: str
    fix: str | None = None
    """None if all is well."""


def probe_items(session: Session, plan: Plan, progress: Progress) -> list[Item]:
    """The program is ended as soon as it is hooked, unless a place waits for a module that loads later."""
    progress("starting the program")
    record, notes = _trial(session, plan, [], progress)
    found, wanted = record["files_before"]["binary"], plan.workload["sha256"]
    if found is None:
        return [Item("binary", "it cannot be read", "Correct `target.binary`.")]
    if wanted not in (None, found):
        fix = "Install the build that the addresses are from. If this is that build, correct `target.sha256`."
        return [Item("binary", f"its SHA-256 is {found}, and the target's is {wanted}", fix)]
    items = [
        Item("binary", f"SHA-256 {found}, " + ("the target's" if wanted else "and the probe names none"))
    ]
    kinds = {note["note"] for note in notes}
    if "pending" in kinds and "misplaced" not in kinds:
        record, notes = _trial(session, plan, plan.workload["steps"], progress)
    items += place_items(plan, notes)
    if record["ending"]["how"] in ("crashed", "failed") and all(item.fix is None for item in items):
        items.append(Item("program", record["ending"]["detail"], "See whether it runs with `--arm bare`."))
    return items


def place_items(plan: Plan, notes: list[Note]) -> list[Item]:
    items = [
        Item(
            f"hook {note['hook']}",
            note["error"],
            f"Correct it at {plan.probe.document.where('hooks', note['hook'])}.",
        )
        for note in notes
        if note["note"] == "refused"
    ]
    modules = [
        (int(note["base"], 16), note["size"], note["name"]) for note in notes if note["note"] == "module"
    ]
    latest = {note["place"]: note for note in notes if "place" in note}
    hooks = plan.instrument["hooks"]
    for number, note in sorted(latest.items()):
        place, here = plan.instrument["places"][number], [hook for hook in hooks if hook["at"] == number]
        name = f"place {place['text']}"
        if note["note"] == "place":
            address = int(note["address"], 16)
            inside = (
                f"{module}+{address - base:#x}"
                for base, size, module in modules
                if 0 <= address - base < size
            )
            hooked = any("watchpoint" not in hook for hook in here)
            items.append(Item(name, next(inside, hex(address)) + ", hooked" * hooked))
        elif here and all(hook["optional"] for hook in here):
            items.append(Item(name, "absent, and optional"))
        else:
            close = suggest(
                place.get("name"), [*note["similar"], *plan.probe.spec.target.addresses, *plan.places.named]
            )
            cause = note.get("error", "no module that the program loaded has it")
            items.append(
                Item(
                    name,
                    f"{plan.places.lines[number]}: {cause}",
                    close if close.startswith("Did") else _CORRECT,
                )
            )
    return items


def _trial(session: Session, plan: Plan, steps: list[Step], progress: Progress) -> tuple[Record, list[Note]]:
    """A logged run that is no evidence, so it is kept in no store."""
    agent, path = agent_blob()
    blobs = plan.blobs | {agent: path}
    job: Job = {
        "id": new_id("doctor"),
        "workload": {**plan.workload, "steps": steps},
        "instrument": plan.instrument if plan.instrument["hooks"] else None,
        "agent": agent,
        "blobs": list(blobs),
        "not_before": 0,
    }
    with tempfile.TemporaryDirectory() as scratch:
        notes = member(Path(scratch), f"events/{NOTES}")
        fetched = bytearray()

        def keep(name: str, data: bytes) -> None:
            fetched.extend(data if name == f"events/{NOTES}" else b"")

        record = session.run(job, blobs, Path(scratch), keep, progress)
        session.forget(job)
        *lines, _ = (notes.read_bytes() if notes.exists() else fetched).split(b"\n")
    return record, [json.loads(line) for line in lines]
