"""Tests the predictions that are about a match: its verdict, and the score of each sample."""

from collections.abc import Mapping, Sequence

from twinrun.matching.finding import MatchedSample
from twinrun.predictions.claims import claim_of
from twinrun.predictions.rules import Reading, Ruling, Tested, on_readings
from twinrun.probe.outcomes.predictions import PredictionSpec, ScoreSpec
from twinrun.verdicts.judgement import Verdict
from twinrun.wording import capture_name


def evaluate_match(
    predictions: Mapping[str, PredictionSpec], verdict: Verdict, samples: Sequence[MatchedSample]
) -> tuple[Tested, ...]:
    """Test those predictions that are about the engine. The others are about the original, and are not listed."""
    tested = []
    for name, prediction in predictions.items():
        if not prediction.is_about_the_engine:
            continue
        if verdict == "inconclusive":
            ruling = Ruling("untested", "the match is inconclusive")
        elif prediction.score:
            ruling = on_readings([_reading(prediction.score, sample) for sample in samples])
        elif prediction.verdict == verdict:
            ruling = Ruling("held", "in this match")
        else:
            ruling = Ruling("falsified", f"found {verdict}")
        tested.append(Tested(name, claim_of(prediction), ruling.status, ruling.detail))
    return tuple(tested)


def _reading(predicted: ScoreSpec, sample: MatchedSample) -> Reading:
    run = capture_name(sample.capture)
    if sample.failure:
        return Reading(run, False, f"that the engine {sample.failure}")
    if sample.score is None:
        return Reading(run, None, f"{run} has no score")
    found = {name: getattr(sample.score, name) for name in predicted.counts}
    return Reading(run, found == predicted.counts, ", ".join(f"{name} {n:,}" for name, n in found.items()))
