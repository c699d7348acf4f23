"""Checks a guest, or a probe on a guest, and gives the fix for each failure."""

import importlib.metadata
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from twinrun.captures.store import Store
from twinrun.checking.check import Check
from twinrun.diagnosing.probe_checks import Item, probe_items
from twinrun.errors import TwinrunError
from twinrun.guests import registry
from twinrun.guests.registry import Guest
from twinrun.probe.load import load_probe
from twinrun.probe.plan import Plan, make_plan
from twinrun.progress import Progress, quiet
from twinrun.runner.desktop import UNLOCK, VERBS
from twinrun.runner.inspect_guest import Facts
from twinrun.running.scheduler import Scheduler
from twinrun.standin.demo import guest_facts, lay_stand_in, lay_window_probe, target_of

LEAST_FREE = 500 << 20


@dataclass(frozen=True)
class Diagnosis:
    guest: str
    items: list[Item]
    """It ends early where a failure leaves nothing further to ask."""

    @property
    def healthy(self) -> bool:
        return all(item.fix is None for item in self.items)

    def as_json(self) -> dict[str, Any]:
        items = [{**asdict(item), "ok": item.fix is None} for item in self.items]
        return {"healthy": self.healthy, "guest": self.guest, "items": items}


def doctor(
    probe: Path | str | None = None,
    *,
    variables: Mapping[str, str] | None = None,
    guest: str = "local",
    progress: Progress = quiet,
) -> Diagnosis:
    """With no probe, the guest proves itself by a complete pinned check of the stand-in."""
    machine = registry.find(guest)
    items: list[Item] = []
    plan = None
    asking = "probe"
    try:
        if probe is not None:
            loaded = load_probe(probe, variables)
            plan = make_plan(loaded)
            if loaded.spec.control:
                make_plan(loaded, "control")
            items.append(Item("probe", f"{probe} is complete, and its inputs are there"))
        for asking, item in _login(machine):
            progress(f"checking {asking}")
            items += item
        asking = "runner"
        with Scheduler([machine], "doctor") as scheduler:
            facts = guest_facts(scheduler.session(machine))
            desktop = plan is None or any(step["do"] in VERBS for step in plan.workload["steps"])
            items += facts_items(facts, desktop=desktop)
            asking = "program" if plan else "stand-in"
            items += _prove(scheduler, machine, facts, plan, progress)
    except TwinrunError as error:
        items.append(Item(asking, error.cause, error.fix))
    return Diagnosis(guest, items)


def _login(guest: Guest) -> Iterator[tuple[str, list[Item]]]:
    """What is about to be asked, with what is known so far."""
    if guest.ssh is None:
        return
    from twinrun.guests import install  # paramiko is slow to import, and `local` does without.
    from twinrun.guests.ssh import Connection

    yield "ssh", []
    with Connection(guest) as connection:
        yield "python", [Item("ssh", f"logged in to {guest.destination}")]
        install.update(connection)


def facts_items(facts: Facts, *, desktop: bool) -> list[Item]:
    """`desktop` says whether one is needed."""
    wanted, free = importlib.metadata.version("frida"), facts["free_bytes"]
    items = [
        Item(
            "python",
            f"{facts['python']}, {facts['pointer_bits']}-bit, on {facts['system']} {facts['machine']}",
        ),
        Item(
            "frida",
            facts["frida"],
            None
            if facts["frida"] == wanted
            else f"The controller has {wanted}. Remove the guest, and add it again.",
        ),
        Item(
            "disk",
            f"{free / 1e9:.1f} GB free in {facts['home']}",
            None
            if free >= LEAST_FREE
            else f"Free {LEAST_FREE >> 20} MB there, or give the guest another `folder`.",
        ),
    ]
    if desktop and facts["unlocked"] is not None:
        locked = Item("desktop", "locked or disconnected", UNLOCK)
        items.append(Item("desktop", "unlocked") if facts["unlocked"] else locked)
    return items


def _prove(
    scheduler: Scheduler, guest: Guest, facts: Facts, plan: Plan | None, progress: Progress
) -> list[Item]:
    if plan:
        return probe_items(scheduler, plan, progress)
    progress("building the stand-in (slow only the first time)")
    folder = Path(tempfile.mkdtemp(prefix="twinrun-doctor-"))
    try:
        probe = lay_stand_in(folder, target_of(facts))
        if facts["unlocked"]:
            probe = lay_window_probe(folder)
        result = Check(load_probe(probe), scheduler, Store(folder / "captures"), progress).settle(2)
    except BaseException:
        shutil.rmtree(folder)
        raise
    runs = f"{len(result.captures)} runs" + ", through its window" * bool(facts["unlocked"])
    if result.verdict != "reproducible-when-pinned":
        fix = f"Its captures are in {folder}. For the reasons: twinrun check {probe} --guest {guest.name}"
        return [Item("stand-in", f"{result.verdict} in {runs}, and should be reproducible-when-pinned", fix)]
    shutil.rmtree(folder)
    return [Item("stand-in", f"{result.verdict} in {runs}")]
