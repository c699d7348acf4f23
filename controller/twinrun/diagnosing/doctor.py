"""Checks a guest, or a probe on a guest, and gives the fix for each failure."""

import contextlib
import importlib.metadata
import shutil
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from twinrun import folders
from twinrun.captures.store import Store
from twinrun.checking.check import Check
from twinrun.diagnosing.bug_report import write_bug_report
from twinrun.diagnosing.direct3d import DRAWS, direct3d_item
from twinrun.diagnosing.probe_checks import Item, probe_items
from twinrun.errors import TwinrunError
from twinrun.guests import bootstrap, protection, registry
from twinrun.guests.registry import Guest
from twinrun.jsonable import Jsonable
from twinrun.probe.load import load_probe
from twinrun.probe.plan import Plan, make_plan
from twinrun.progress import Progress, quiet
from twinrun.runner.inspect_guest import Facts
from twinrun.runner.steps.desktop import UNLOCK
from twinrun.runner.steps.desktop_terms import VERBS
from twinrun.running.scheduler import Scheduler
from twinrun.standin.demo import guest_facts, lay_direct3d_stand_in, lay_stand_in, lay_window_probe, target_of

LEAST_FREE = 500 << 20
_BAD_ENDINGS = ("crashed", "failed")


class ItemJson(Struct, frozen=True):
    name: str
    found: str
    fix: str | None
    ok: bool


class DiagnosisJson(Struct, frozen=True):
    """What `doctor --json` prints."""

    healthy: bool
    guest: str
    items: list[ItemJson]


@dataclass(frozen=True)
class Diagnosis(Jsonable):
    """What `doctor` found on one guest."""

    guest: str
    items: list[Item]
    """The list ends early where a failure leaves nothing further to ask."""

    @property
    def healthy(self) -> bool:
        return all(item.fix is None for item in self.items)

    def json_form(self) -> DiagnosisJson:
        items = [ItemJson(item.name, item.found, item.fix, ok=item.fix is None) for item in self.items]
        return DiagnosisJson(self.healthy, self.guest, items)


def doctor(
    probe: Path | str | None = None,
    *,
    variables: Mapping[str, str] | None = None,
    guest: str = "local",
    report: Path | str | None = None,
    force: bool = False,
    progress: Progress = quiet,
) -> Diagnosis:
    """Check that a guest can run a probe. With no probe, it proves itself by a pinned check of the stand-in.

    `report` names a file to write for a bug report, with no secrets in it.
    """
    examination = _Examination(registry.find(guest), progress)
    try:
        plan = None if probe is None else examination.plan(probe, variables)
        if examination.guest.ssh is not None:
            examination.log_in()
        examination.run(plan)
    except TwinrunError as error:
        examination.items.append(Item(examination.subject, error.cause, error.fix))
    if any(item.fix for item in examination.items):
        examination.look_for_obstacles()
    if report is not None:
        values = [*(variables or {}).values(), *examination.private]
        write_bug_report(Path(report), examination.guest, examination.items, values, force=force)
    return Diagnosis(guest, examination.items)


class _Examination:
    """The stages of one `doctor`. Each adds its items, and an error ends them all."""

    def __init__(self, guest: Guest, progress: Progress) -> None:
        self.guest = guest
        self._progress = progress
        self.items: list[Item] = []
        self.subject = "probe"
        """What is being checked now, which is the item that an error is blamed on."""
        self.private: list[str] = []
        """The probe's values that a bug report must not repeat."""
        self._windows_python: str | None = None
        """The command that starts Python, once the guest is known to be a Windows one over SSH."""

    def plan(self, probe: Path | str, variables: Mapping[str, str] | None) -> Plan:
        """Plan both of the probe's workloads, and return the main one."""
        loaded = load_probe(probe, variables)
        self.private += [use.text for use in loaded.withheld.uses]
        plan = make_plan(loaded)
        self.private += plan.workload["env"].values()
        if loaded.spec.control:
            self.private += make_plan(loaded, "control").workload["env"].values()
        self.items.append(Item("probe", f"{probe} is complete, and its inputs are there"))
        return plan

    def log_in(self) -> None:
        """Log in over SSH, find the guest's Python, and bring its runner up to date."""
        from twinrun.guests import install  # paramiko is slow to import, and `local` does without.
        from twinrun.guests.ssh import Connection

        self.subject = "ssh"
        self._progress("checking ssh")
        with Connection(self.guest) as connection:
            self.items.append(Item("ssh", f"logged in to {self.guest.destination}"))
            self.subject = "python"
            self._progress("checking python")
            found = install.update(connection)
        if found.platform.startswith("win"):
            self._windows_python = found.python

    def look_for_obstacles(self) -> None:
        """Add an item for each part of Windows' protection that may be the cause of a failure."""
        obstacles = []
        if self.guest.ssh is None and sys.platform == "win32":
            obstacles = protection.obstacles(**bootstrap.protection(str(folders.state())))
        elif self._windows_python:
            from twinrun.guests import install
            from twinrun.guests.ssh import Connection

            # A guest that has stopped answering has its failed item already.
            with contextlib.suppress(TwinrunError), Connection(self.guest) as connection:
                obstacles = install.obstacles(connection, self._windows_python)
        self.items += [Item(obstacle.name, obstacle.found, obstacle.fix) for obstacle in obstacles]

    def run(self, plan: Plan | None) -> None:
        """Ask the runner about its machine, and then run the probe's program or the stand-in there."""
        self.subject = "runner"
        with Scheduler([self.guest], "doctor") as scheduler:
            facts = guest_facts(scheduler.session(self.guest))
            desktop = plan is None or any(step["do"] in VERBS for step in plan.workload["steps"])
            self.items += facts_items(facts, desktop=desktop)
            if plan:
                self.subject = "program"
                self.items += probe_items(scheduler, plan, self._progress)
            else:
                self._prove(scheduler, facts)

    def _prove(self, scheduler: Scheduler, facts: Facts) -> None:
        """Check the stand-in on the guest, in the build that is most like a game of those that it can run."""
        self._progress("building the stand-in (slow only the first time)")
        if facts["unlocked"]:
            self.subject = "direct3d"
            self.items.append(direct3d_item(scheduler, self._progress))
        self.subject = "stand-in"
        self.items.append(
            _stand_in_item(scheduler, self.guest, facts, self._progress, direct3d=DRAWS in self.items)
        )


def facts_items(facts: Facts, *, desktop: bool) -> list[Item]:
    """Judge what a runner says of its machine. `desktop` says whether an unlocked one is needed."""
    python = (
        f"{facts['python']}, {facts['pointer_bits']}-bit, on {facts['system_version']} {facts['machine']}"
    )
    items = [Item("python", python), _frida_item(facts), _disk_item(facts)]
    if desktop and facts["unlocked"] is not None:
        if facts["unlocked"]:
            items.append(Item("desktop", "unlocked"))
            if remedy := facts["focus_remedy"]:
                fix = f"Windows lets no program take the focus from it: {remedy}."
                items.append(Item("focus", f"held by {facts['focus']}", fix))
        else:
            items.append(Item("desktop", "locked or disconnected", UNLOCK))
    return items


def _frida_item(facts: Facts) -> Item:
    wanted = importlib.metadata.version("frida")
    fix = None
    if facts["frida"] != wanted:
        fix = f"The controller has {wanted}. Remove the guest, and add it again."
    return Item("frida", facts["frida"], fix)


def _disk_item(facts: Facts) -> Item:
    fix = None
    if facts["free_bytes"] < LEAST_FREE:
        fix = f"Free {LEAST_FREE >> 20} MB there, or give the guest another `folder`."
    return Item("disk", f"{facts['free_bytes'] / 1e9:.1f} GB free in {facts['home']}", fix)


def _stand_in_item(
    scheduler: Scheduler, guest: Guest, facts: Facts, progress: Progress, *, direct3d: bool
) -> Item:
    """Check the stand-in on the guest. Its captures are kept only if the verdict is wrong."""
    folder = Path(tempfile.mkdtemp(prefix="twinrun-doctor-"))
    try:
        if direct3d:
            probe = lay_direct3d_stand_in(folder)
        else:
            probe = lay_stand_in(folder, target_of(facts))
            if facts["unlocked"]:
                probe = lay_window_probe(folder)
        result = Check(load_probe(probe), scheduler, Store(folder / "captures"), progress).settle(2)
    except BaseException:
        shutil.rmtree(folder)
        raise
    runs = f"{len(result.captures)} runs"
    if facts["unlocked"]:
        runs += ", through its Direct3D window" if direct3d else ", through its window"
    if result.verdict != "reproducible-when-pinned":
        fix = f"Its captures are in {folder}. For the reasons: twinrun check {probe} --guest {guest.name}"
        found = f"{result.verdict} in {runs}, and should be reproducible-when-pinned"
        endings = {
            capture.run.ending.detail for capture in result.captures if capture.run.ending.how in _BAD_ENDINGS
        }
        return Item("stand-in", "; ".join([found, *sorted(endings)]), fix)
    shutil.rmtree(folder)
    return Item("stand-in", f"{result.verdict} in {runs}")
