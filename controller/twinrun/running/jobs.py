"""Decides whether several runs of a workload can share one machine, as `--jobs` asks."""

from collections.abc import Iterable
from pathlib import PurePosixPath, PureWindowsPath

from twinrun.errors import UsageError
from twinrun.probe.plan import Plan
from twinrun.runner.job import Workload
from twinrun.runner.steps.desktop_terms import VERBS

MOST_JOBS = 64


def require_separable(plans: Iterable[Plan], jobs: int) -> None:
    """Raise an error if runs of one of these workloads would get in each other's way."""
    for plan in plans:
        if shared := what_is_shared(plan.workload):
            whose = "control" if plan.role == "control" else "workload"
            raise UsageError(
                f"--jobs {jobs}: runs of the {whose} in {plan.probe.path.name} cannot go side by side, because "
                f"{plan.probe.withheld.from_prose(shared)}.",
                "Leave out --jobs, or name several guests with --guest.",
            )


def what_is_shared(workload: Workload) -> str | None:
    """Say what all runs of the workload on one machine would use, or return None if each has its own of everything."""
    if workload["directory"]:
        return f"they would share the folder {workload['directory']}"
    if workload["attach"]:
        return f"each would attach to the same process, {workload['attach']}"
    written = [*(file["path"] for file in workload["inputs"]), *workload["outputs"], *workload["protect"]]
    for path in written:
        if _leaves_working_folder(path):
            return f"they would share {path}, which is outside the folder that each run gets"
    for step in workload["steps"]:
        if step["do"] in VERBS:
            return f"they would share the desktop, which the step `{step['do']}` uses"
    return None


def _leaves_working_folder(path: str) -> bool:
    """Return whether a path may lead out of the working folder, on either kind of system."""
    if path.startswith(("~", "%")) or PurePosixPath(path).is_absolute():
        return True
    on_windows = PureWindowsPath(path)
    return bool(on_windows.anchor) or ".." in on_windows.parts
