"""Finds the stored run that a pinned run has to reproduce."""

from twinrun.captures.capture import Capture, open_capture
from twinrun.captures.concealed import DIGESTS
from twinrun.captures.faults import faults
from twinrun.probe.plan import Plan
from twinrun.running.setup_digest import setup_of


def stored_source(plan: Plan, pinned: Capture, pin_from: Capture | None) -> Capture | None:
    """Return the stored run that gave all the pins their values, if it was a sound run of the same work."""
    origins = set(pinned.request.pin_sources.values())
    candidates = [pin_from] if pin_from else _named_by_the_probe(plan)
    for source in candidates:
        if origins == {source.folder.name} and not faults(source) and _same_work(plan, pinned, source):
            return source
    return None


def _named_by_the_probe(plan: Plan) -> list[Capture]:
    """Return the captures that the probe's pins name under `from`."""
    paths = {
        plan.probe.file(("hooks", name, "pin", number), pin.source)
        for name, hook in plan.probe.spec.hooks.items()
        for number, pin in enumerate(hook.pin)
        if pin.source
    }
    # One may be gone if the command line has given that pin its values.
    return [open_capture(path) for path in paths if path.is_dir()]


def _same_work(plan: Plan, pinned: Capture, source: Capture) -> bool:
    """Compare by digest, since a manifest leaves out the environment's values and what the steps type."""
    if source.run.files_before != pinned.run.files_before:
        return False
    if DIGESTS in source.run.files and source.file_problem(DIGESTS):
        # The source has withheld values and came without its private folder, so this is all there is to go by.
        return source.request.workload == pinned.request.workload
    return source.request.setup == setup_of(plan.workload, source.arm, source.request.instrument)
