"""Tests a probe's predictions against captures."""

from collections.abc import Sequence
from dataclasses import dataclass

from twinrun.captures.capture import Capture
from twinrun.predictions.claims import by_setting, claim_of, spelled
from twinrun.predictions.on_record import Stated, declarations
from twinrun.predictions.readings import readings_of
from twinrun.predictions.rules import Ruling, Tested, on_readings, on_verdict
from twinrun.probe.outcomes.predictions import PredictionSpec, TestingCommand
from twinrun.probe.schema import ProbeSpec
from twinrun.probe.withheld import NOTHING, Withheld


@dataclass(frozen=True)
class Trial:
    """The runs of one setting of a probe's variables, and what the probe states under that setting."""

    stated: Stated
    captures: Sequence[Capture]


def evaluate(
    spec: ProbeSpec,
    captures: Sequence[Capture],
    verdict: str | None = None,
    *,
    sweep: bool = False,
    whole: bool = True,
    withheld: Withheld = NOTHING,
) -> tuple[Tested, ...]:
    """Test the predictions on runs that all had the same variables."""
    stated = Stated.in_probe(spec, declarations(spec, withheld))
    return evaluate_trials([Trial(stated, captures)], verdict, sweep=sweep, whole=whole)


def evaluate_trials(
    trials: Sequence[Trial], verdict: str | None = None, *, sweep: bool = False, whole: bool = True
) -> tuple[Tested, ...]:
    """Test each prediction on the runs of all settings together.

    `verdict` is given by a check. A `sweep` tests its declared outcome set itself, and is not `whole` if partial.
    """
    command = _testing_command(verdict, sweep=sweep)
    first = trials[0].stated
    tested = []
    for name, prediction in first.predictions.items():
        about = [trial for trial in trials if _is_tested_by(command, trial.stated.predictions[name])]
        if prediction.is_about_the_engine:
            ruling = Ruling("untested", "it is left to match")
        elif not about:
            ruling = Ruling("untested", f"it is left to {' and '.join(prediction.tested_by or ())}")
        elif prediction.verdict:
            ruling = on_verdict(prediction.verdict, None if sweep else verdict)
        else:
            ruling = _on_trials(name, about, whole=whole)
        claims = dict.fromkeys(claim_of(trial.stated.predictions[name]) for trial in trials)
        tested.append(Tested(name, by_setting(list(claims)), ruling.status, ruling.detail))
    if first.sweep.declared and not sweep:
        claim = f"the outcomes are {', '.join(map(spelled, first.sweep.declared))}"
        tested.append(Tested("outcome set", claim, "untested", "it is left to sweep"))
    return tuple(tested)


def _testing_command(verdict: str | None, *, sweep: bool) -> TestingCommand:
    if sweep:
        return "sweep"
    return "check" if verdict else "run"


def _is_tested_by(command: TestingCommand, prediction: PredictionSpec) -> bool:
    return not prediction.tested_by or command in prediction.tested_by


def _on_trials(name: str, trials: Sequence[Trial], *, whole: bool) -> Ruling:
    """Rule on a prediction, which holds only if it was made before some run of every setting."""
    by_trial = [readings_of(name, trial.stated, trial.captures) for trial in trials]
    ruling = on_readings([reading for readings in by_trial for reading in readings], whole=whole)
    foretold_everywhere = all(any(reading.foretold for reading in readings) for readings in by_trial)
    if ruling.status == "held" and not foretold_everywhere:
        return Ruling("untested", "it fits, but under some settings every run is older than the prediction")
    return ruling
