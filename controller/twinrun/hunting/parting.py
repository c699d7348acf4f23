"""Traces the pinned program, to say where its runs part when no pins suffice."""

from twinrun.captures.store import Store
from twinrun.hunting.trials import Trials
from twinrun.probe.load import Probe
from twinrun.progress import Notice
from twinrun.tracing.plan import Tracing
from twinrun.tracing.result import TraceResult
from twinrun.tracing.taking import Runs, make_setting
from twinrun.tracing.trace import write_probe

_RUNS_TO_PLACE_A_CAUSE = 4
"""A traced run is slow. Where a cause is known, these few show where it takes effect."""


def trace_pinned(pinned: Probe, trials: Trials, store: Store, *, knows_a_cause: bool) -> TraceResult:
    """Trace a probe that has every pin. If its runs part, write the probe that hooks that place."""
    runs = trials.runs

    def progress(text: str) -> None:
        runs.progress(text if isinstance(text, Notice) else f"trace, {text}")

    setting = make_setting(pinned, "", None, ())
    tracing = Tracing(
        Runs([setting], runs.scheduler, store, progress, guests=trials.questions.guests), progress
    )
    result = tracing.settle(_RUNS_TO_PLACE_A_CAUSE if knows_a_cause else None)
    runs.taken += len(result.captures)
    return write_probe(result, pinned, store) if result.parting else result
