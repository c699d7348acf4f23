"""The digest by which two runs are known to have been asked for the same thing."""

import copy

from twinrun.captures.request import fields_of
from twinrun.probe.plan import digest_of
from twinrun.runner.job import Arm, Instrument, Workload


def setup_of(workload: Workload, arm: Arm, instrument: Instrument | None) -> str:
    """Return the digest of all that could change a result. A longer time-out cannot, so those are left out."""
    steps = [[step["do"], step["settings"]] for step in workload["steps"]]
    return digest_of([{**workload, "steps": steps}, arm, _as_hashed(instrument) or False])


def _as_hashed(instrument: Instrument | None) -> Instrument | None:
    """Leave out `untyped`. It only keeps more of a register, so a run that was taken without it is the same run."""
    if not instrument:
        return None
    hooks = []
    for hook in instrument["hooks"]:
        # A pin's values may be many, so they are not copied.
        hashed = copy.copy(hook)
        hashed["entry"], hashed["exit"] = copy.deepcopy((hook["entry"], hook["exit"]))
        for field in fields_of(hashed):
            field.pop("untyped", None)
        hooks.append(hashed)
    return {**instrument, "hooks": hooks}
