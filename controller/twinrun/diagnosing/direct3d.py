"""Finds out whether a Windows guest can run the stand-in that draws with Direct3D, by trying it."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from twinrun.diagnosing.probe_checks import Item
from twinrun.probe.load import load_probe
from twinrun.probe.plan import make_plan
from twinrun.progress import Progress
from twinrun.runner.job import PRIVATE
from twinrun.runner.record import Ending
from twinrun.running.order import Order
from twinrun.running.scheduler import Scheduler
from twinrun.running.scratch import ScratchStore, scratch_folder
from twinrun.standin.demo import lay_stand_in

DRAWS = Item("direct3d", "Direct3D 9 and DirectInput start")
"""What `doctor` says of a guest that the Direct3D stand-in can prove."""
_DLL_NOT_FOUND = "0xc0000135"
_NO_DEVICE = "Direct3D 9 has no device"
_UNPROVED = "so the stand-in uses a plain window, and nothing here proves a Direct3D game"
TRIAL = "command: [./stand-in.exe, --menu]\ninputs: [stand-in.exe]\ntimeout: 180\n"
"""The probe of the trial."""


def direct3d_item(scheduler: Scheduler, progress: Progress) -> Item:
    """Have the Direct3D stand-in draw a few frames without hooks, and say what became of that."""
    progress("trying Direct3D")
    with (
        TemporaryDirectory(prefix="twinrun-doctor-") as folder,
        closing(ScratchStore(scratch_folder("doctor"))) as scratch,
    ):
        lay_stand_in(Path(folder), "windows-x86", direct3d=True)
        probe = Path(folder, "direct3d.yaml")
        probe.write_text(TRIAL)
        capture = scheduler.take(Order(make_plan(load_probe(probe)), "bare", scratch), progress)
        errors = f"{PRIVATE}/stderr"
        complaint = capture.file(errors).read_text(errors="replace") if errors in capture.run.files else ""
        return judge_trial(capture.run.ending, complaint)


def judge_trial(ending: Ending, complaint: str) -> Item:
    """Judge how the trial ended, and what it printed on standard error.

    A guest without Direct3D can still run other programs, so only a Direct3D that breaks is a failure.
    """
    if ending.exit_code == 0:
        return DRAWS
    if _NO_DEVICE in complaint:
        return Item(DRAWS.name, f"absent (no display driver offers Direct3D 9), {_UNPROVED}")
    if _DLL_NOT_FOUND in ending.detail:
        lacking = "a DLL is missing, most likely msvcr100.dll of the 32-bit Visual C++ 2010 Redistributable"
        return Item(DRAWS.name, f"not tried ({lacking}), {_UNPROVED}")
    return Item(
        DRAWS.name,
        f"the Direct3D stand-in failed: {complaint.strip() or ending.detail}",
        "Run dxdiag on the guest, and update its display driver.",
    )
