"""Compares one run of the engine with its sample: the trace, the outputs and the score."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from twinrun.captures.capture import Capture
from twinrun.captures.decoded import decoding_of, readable_output
from twinrun.captures.left_out import kept_of, rules_for
from twinrun.compare.decoded import explained
from twinrun.compare.files import Difference
from twinrun.compare.leave_out import compare_kept
from twinrun.compare.score import LeafCounts, Score, has_leaves, score_contents
from twinrun.errors import UsageError, suggest
from twinrun.formats.wrapping import Content, read_content
from twinrun.matching.engine import Engine, EngineRun
from twinrun.matching.finding import MatchedSample, MatchScore
from twinrun.matching.remaining import SPELLING, UNLISTED, place_group
from twinrun.matching.samples import OriginalSample
from twinrun.probe.load import Probe
from twinrun.probe.outputs import EventsOutputSpec
from twinrun.runner import digests
from twinrun.running.decoding import Decoders
from twinrun.verdicts.findings import command_line

if TYPE_CHECKING:
    from twinrun.departures.result import TraceComparison

MAX_LISTED = 100
MAX_PATHS = 2_000
"""A sample with more remaining leaves than this keeps only how many each group has."""
TRACE = "trace"
"""The key under which a sample's `agreed` has the trace as a whole."""


class SampleComparison(NamedTuple):
    """What one run of the engine showed. A finding keeps only `listed`."""

    listed: MatchedSample
    leaves: Counter[str]
    """How many modelled leaves remain in each group."""
    regressed: Counter[str]
    untouched: Counter[str]
    last_words: str
    uncompared: tuple[str, ...]
    """What the trace does not give, in words with no counts."""


class _Files(NamedTuple):
    """The original's output, the engine's, and the input that both are later states of."""

    oracle: Path
    mine: Path
    start: Path | None


@dataclass
class _Found:
    """What is gathered while one run is compared."""

    failure: str | None
    place: str | None = None
    differences: list[Difference] = field(default_factory=list)
    unlisted: int = 0
    departure: tuple[str, ...] = ()
    agreed: dict[str, int] = field(default_factory=dict)
    parts: dict[str, str] = field(default_factory=dict)
    trace: "TraceComparison | None" = None
    faults: tuple[str, ...] = ()
    wrapping_differs: list[str] = field(default_factory=list)
    scores: dict[str, Score] = field(default_factory=dict)
    untouched: list[str] = field(default_factory=list)
    """The remaining leaves that the engine left as the input has them."""
    unscored: Counter[str] = field(default_factory=Counter)
    """The places of the differences that no score counts, such as ranges of bytes."""
    unscorable: list[str] = field(default_factory=list)
    """The outputs that have leaves in the original, and could not be scored."""
    notes: list[str] = field(default_factory=list)


class SampleComparer:
    """Compares the runs of one engine. Several threads may use it at once."""

    def __init__(self, probe: Probe, engine: Engine) -> None:
        self._probe, self._engine, self._spec = probe, engine, engine.spec
        start = self._spec.start and self._spec.start.replace("\\", "/")
        if start and start not in engine.inputs:
            raise probe.error(
                ("engine", "from"), f"no input is laid at {start}.", suggest(start, list(engine.inputs))
            )
        self._start = start
        self._decoders = Decoders(probe)
        for hook in self._spec.hooks:
            if hook not in probe.spec.hooks:
                cause = f"there is no hook {hook!r}."
                raise probe.error(("engine", "hooks"), cause, suggest(hook, list(probe.spec.hooks)))
        if not self._spec.trace and any(
            isinstance(output, EventsOutputSpec) for output in probe.spec.outputs
        ):
            cause = "events are an output, and the engine has no trace to compare with them."
            raise probe.error(("engine",), cause, "Have it write one, and name that under `engine.trace`.")
        if self._spec.trace and not probe.spec.is_instrumented:
            raise probe.error(
                ("engine", "trace"), "there is no hook to compare it with.", "Add some under `hooks`."
            )

    def compare(
        self, sample: OriginalSample, run: EngineRun, *, kept: bool, required: Collection[str]
    ) -> SampleComparison:
        """Compare one run. `required` are hooks to compare even if its trace has no line of them."""
        capture, found = sample.capture, _Found(run.failure)
        names = self._engine.compared_outputs(capture)
        if names and not any(path.stat().st_size for path in run.outputs.values()):
            wanted = [name for name in names if capture.outputs[name]["size"]]
            if wanted and not found.failure:
                found.failure = f"wrote nothing to {wanted[0]}"
        if self._spec.trace:
            self._compare_trace(capture, run, required, found)
        for name in dict.fromkeys([*names, *run.outputs]):
            self._compare_output(capture, name, run.outputs.get(name), run.work.parent, found)
        if found.failure:
            found.place = f"the engine {found.failure}"
        return self._summed_up(sample, run, found, kept=kept)

    def _compare_trace(
        self, capture: Capture, run: EngineRun, required: Collection[str], found: _Found
    ) -> None:
        if not capture.calls:
            found.faults = ("It was run without hooks, so the trace cannot be compared.",)
            return
        if not run.trace:
            found.failure = found.failure or f"wrote no {self._spec.trace}"
            return
        output = capture.request.workload.events
        outputs = output["hooks"] if output else []
        try:
            trace = self._trace_comparison(capture, run.trace, {*outputs, *required})
        except UsageError as error:
            found.failure = found.failure or "wrote a trace that cannot be read"
            found.notes.append(f"{error.cause} {error.fix}")
            return
        found.differences += trace.differences
        found.trace, found.faults = trace, trace.faults
        empty = [hook for hook in trace.valueless_hooks if hook in outputs]
        if not self._engine.compared_outputs(capture) and trace.valueless_hooks == trace.traced_hooks:
            empty = list(trace.valueless_hooks)
        if empty:
            found.faults += (f"The trace gives no value of {empty[0]}, on whose calls the verdict rests.",)
        if not trace.equal:
            found.notes += trace.notes
        if trace.first:
            found.place, found.departure = trace.first.place, tuple(trace.first.lines)
            found.agreed[TRACE] = trace.first.agreed
        elif trace.differences:
            found.failure = found.failure or "wrote a trace that is cut short"
        for part in trace.parts:
            if part.first:
                found.agreed[f"{part.kind} {part.name}"] = part.first.agreed
                found.parts[f"{part.kind} {part.name}"] = part.first.path

    def _trace_comparison(self, capture: Capture, path: Path, required: set[str]) -> "TraceComparison":
        """Compare the chosen hooks, or else those that the trace has. The `required` ones always count."""
        # Only an engine with a trace waits for this import.
        from twinrun.departures.compare_trace import compare_trace

        required = required & capture.calls.keys()
        chosen = sorted(required.union(self._spec.hooks)) if self._spec.hooks else []
        found = compare_trace(capture, path, self._spec.sites, chosen)
        if required.intersection(found.untraced_hooks):
            compared = {part.name for part in found.parts if part.kind == "hook"}
            return compare_trace(capture, path, self._spec.sites, sorted(required | compared))
        return found

    def _compare_output(
        self, capture: Capture, name: str, mine: Path | None, scratch: Path, found: _Found
    ) -> None:
        if mine is None or name not in capture.outputs:
            sides = ("a file", None) if mine is None else (None, "a file")
            _add_unscored(found, [Difference(name, *sides)])
            return
        decoded = self._decoded(capture, name, mine, scratch, found)
        differences, unlisted_before = [], found.unlisted
        if digests.digest(mine) != capture.outputs[name]:
            try:
                differences = self._differences(capture, name, mine, decoded, found)
            except UsageError as error:
                found.failure = found.failure or f"wrote a damaged {name}"
                found.notes.append(error.cause)
                _add_unscored(found, [Difference(name, "a file", "a damaged file")])
                return
        files = decoded or _Files(capture.output(name), mine, self._start_file(name))
        score = self._score(capture, name, files, found)
        if score:
            found.scores[name] = score
        _add(found, differences)
        if not differences or (score and (score.remaining or score.copied.remaining)):
            return
        if score:
            found.unscored[f"{name}:{SPELLING}"] = 1
        elif name in found.unscorable:
            found.unscored[name] = 1
        else:
            found.unscored.update(difference.path for difference in differences)
            found.unscored[f"{name}:{UNLISTED}"] = found.unlisted - unlisted_before

    def _decoded(
        self, capture: Capture, name: str, mine: Path, scratch: Path, found: _Found
    ) -> _Files | None:
        """Decode the engine's output and its input, if the probe's command is the one that decoded the sample's."""
        decoder = self._decoders.of(name)
        if decoder is None:
            return None
        stored = decoding_of(capture, name)
        if stored is None or stored.decoder != decoder.digest:
            found.notes.append(
                f"{name} is not decoded, because the sample was taken without this decode command. Take it again."
            )
            return None
        decoded_mine, decoded_start = scratch / "decoded-output", scratch / "decoded-input"
        if failure := stored.failure or decoder.decode(mine, decoded_mine):
            found.notes.append(f"{name} is not decoded, because the decode command {failure}.")
            return None
        start = self._start_file(name)
        if start and (failure := decoder.decode(start, decoded_start)):
            found.notes.append(
                f"The score of {name} leaves out its input, on which the decode command {failure}."
            )
            start = None
        return _Files(readable_output(capture, name), decoded_mine, decoded_start if start else None)

    def _differences(
        self, capture: Capture, name: str, mine: Path, decoded: _Files | None, found: _Found
    ) -> list[Difference]:
        """Return how two files with different bytes differ. That may be only in their wrapping, or in what is left out."""
        diff = compare_kept(capture, name, capture.output(name), mine)
        if diff.equal:
            return []
        if not diff.differences:
            found.wrapping_differs.append(name)
            return []
        if decoded:
            diff = explained(diff, decoded.oracle, decoded.mine)
        found.unlisted += diff.total - len(diff.differences)
        found.notes += [f"{name}: {note}" for note in diff.notes]
        return [replace(difference, path=f"{name}:{difference.path}") for difference in diff.differences]

    def _score(self, capture: Capture, name: str, files: _Files, found: _Found) -> Score | None:
        rules = rules_for(name, capture.request.workload.leave_out)

        def kept(file: Path) -> Content:
            """Read a file without what the probe leaves out, so that no score counts that."""
            return kept_of(file, rules).content if rules else read_content(file)

        try:
            oracle = kept(files.oracle)
            if not has_leaves(oracle):
                return None
            mine, start = kept(files.mine), kept(files.start) if files.start else None
            score = score_contents(oracle, mine, start, self._spec.copied)
            if start and score.remaining > score.regressed:
                touched = {*score_contents(start, mine).remaining_leaves, *score.regressed_leaves}
                found.untouched += [
                    f"{name}:{path}" for path in score.remaining_leaves if path not in touched
                ]
        except UsageError as error:
            found.notes.append(f"{name} has no score. {error.cause}")
            found.unscorable.append(name)
            return None
        return score

    def _start_file(self, output: str) -> Path | None:
        name = self.start_of(output)
        return self._engine.inputs[name].source if name else None

    def start_of(self, output: str) -> str | None:
        """Return the input that an output is a later state of, if one is known.

        That is `engine.from` for the outputs that end as it does, or for a probe's only one. Otherwise it is the input
        that the output replaces, or else the original's only input with the output's file ending.
        """
        ending = PurePosixPath(output).suffix
        if self._start and (
            len(self._probe.spec.outputs) == 1 or PurePosixPath(self._start).suffix == ending
        ):
            return self._start
        inputs = self._engine.inputs_of_original
        if output in inputs:
            return output
        alike = [name for name in inputs if ending and PurePosixPath(name).suffix == ending]
        return alike[0] if len(alike) == 1 else None

    def _summed_up(
        self, sample: OriginalSample, run: EngineRun, found: _Found, *, kept: bool
    ) -> SampleComparison:
        def public(text: str) -> str:
            """Return a text without a withheld value, and without the name of a folder that will be gone."""
            if not kept:
                text = text.replace(f"{run.work}{os.sep}", "").replace(str(run.work.parent), "..")
            return self._probe.withheld.from_prose(text)

        scores = found.scores.items()
        leaves = [f"{name}:{path}" for name, score in scores for path in score.remaining_leaves]
        groups = Counter(map(place_group, leaves))
        leaves += [f"{name}:{path}" for name, score in scores for path in score.remaining_copied_leaves]
        grouped = len(leaves) > MAX_PATHS
        remaining = Counter(map(place_group, leaves) if grouped else leaves) + found.unscored
        is_written = all(name in run.outputs for name in self._engine.compared_outputs(sample.capture))
        is_whole = is_written and not found.failure and not found.unscorable
        trace = found.trace
        listed = MatchedSample(
            sample=sample.id,
            capture=str(sample.capture.folder),
            seeds=",".join(sample.seeds),
            command=public(command_line(self._probe.withheld.from_part("engine", run.command))),
            kept=str(run.work) if kept else None,
            equal=found.place is None and not found.faults,
            failure=found.failure,
            place=found.place,
            differences=found.differences[:MAX_LISTED],
            unlisted=found.unlisted + len(found.differences[MAX_LISTED:]),
            departure=tuple(map(public, found.departure)),
            agreed=found.agreed,
            parts=found.parts,
            wrapping_differs=tuple(found.wrapping_differs),
            faults=found.faults,
            events=trace.events_compared if trace else 0,
            not_compared=trace.not_compared if trace else (),
            traced_hooks=trace.traced_hooks if trace else (),
            valueless_hooks=trace.valueless_hooks if trace else (),
            untraced_hooks=trace.untraced_hooks if trace else (),
            score=total_score(found.scores.values()) if found.scores and is_whole else None,
            remaining=dict(remaining),
            grouped=grouped,
            notes=tuple(map(public, found.notes)),
        )
        regressed = (f"{name}:{path}" for name, score in scores for path in score.regressed_leaves)
        return SampleComparison(
            listed,
            groups,
            Counter(map(place_group, regressed)),
            Counter(map(place_group, found.untouched)),
            run.last_words,
            trace.uncompared_subjects if trace else (),
        )


def _add(found: _Found, differences: Sequence[Difference]) -> None:
    found.differences += differences
    if differences and found.place is None:
        found.place = place_group(differences[0].path)


def _add_unscored(found: _Found, differences: Sequence[Difference]) -> None:
    _add(found, differences)
    found.unscored.update(difference.path for difference in differences)


def total_score(scores: Iterable[Score | MatchScore]) -> MatchScore:
    """Return the sum of several scores."""
    scores = list(scores)
    return MatchScore(*_sums(scores), LeafCounts(*_sums([score.copied for score in scores])))


def _sums(counts: Sequence[LeafCounts]) -> tuple[int, int, int, int]:
    return (
        sum(one.baseline for one in counts),
        sum(one.closed for one in counts),
        sum(one.regressed for one in counts),
        sum(one.remaining for one in counts),
    )
