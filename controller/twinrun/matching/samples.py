"""Chooses the samples of a match among the stored runs of the original."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from twinrun.captures.capture import INCOMPLETE, Capture, open_capture
from twinrun.captures.opening import CaptureOrPath, opened
from twinrun.captures.store import Store
from twinrun.diffing.results import result_faults, result_of
from twinrun.errors import UsageError
from twinrun.matching.seeds import read_seeds, seed_hooks
from twinrun.matching.stored import ProbeRuns
from twinrun.matching.told import Telling
from twinrun.running.given_seeds import fixed_calls
from twinrun.wording import count


@dataclass(frozen=True)
class OriginalSample:
    """A sound run of the original, to hold the engine against."""

    capture: Capture
    seeds: tuple[str, ...]
    given: str
    """Runs that share this had the same seeds, or else would tell the engine the same. They should agree."""
    result: str
    """A digest of all that is compared of it."""

    @property
    def id(self) -> str:
        """The name of the sample in a stored score. It is the same for twins, and in any store."""
        return hashlib.sha256(f"{self.given} {self.result}".encode()).hexdigest()[:16]

    @property
    def sweep_seed(self) -> int | None:
        pins = self.capture.request.pins
        return pins.sweep_seed if pins else None


class SamplePool:
    """Gathers the runs that can be samples of a probe, and remembers why the others cannot."""

    def __init__(self, runs: ProbeRuns, telling: Telling) -> None:
        self._runs, self._telling = runs, telling
        probe = runs.probe
        self.seed_hooks = seed_hooks(runs.plan)
        if "seeds" in telling.names and not self.seed_hooks:
            raise probe.error(
                ("engine", "command"),
                "the engine asks for ${original.seeds}, and no hook records a seed.",
                "Give a hook a pin or a field named `seed`, or run `twinrun hunt`.",
            )
        self._other_pins = [
            name for name, hook in probe.spec.hooks.items() if hook.pin and name not in self.seed_hooks
        ]
        pinned = {name for name, hook in probe.spec.hooks.items() if hook.pin}
        self.can_be_swept = bool(pinned.difference(fixed_calls(runs.plan)))
        """Whether the probe has a pin through which a new sample can be given new seeds."""
        self._sound: list[OriginalSample] = []
        self._left_out: Counter[str] = Counter()
        self.unsound: list[Capture] = []
        self.tried_seeds: set[int] = set()
        """The sweep's seeds with which the original has run and failed."""

    def add_stored(self, store: Store) -> None:
        """Add the store's runs of the probe. Those of other probes are passed over in silence."""
        for folder in store.captures():
            if (folder / INCOMPLETE).exists():
                continue
            try:
                capture = open_capture(folder)
            except UsageError:
                self._left_out["with a damaged manifest"] += 1
                continue
            misfit = self._runs.misfit(capture)
            is_namesake = capture.request.probe.name == self._runs.probe.path.name
            if misfit is None:
                self.add(capture)
            elif is_namesake and capture.request.role == "main" and capture.arm != "bare":
                self._left_out[misfit] += 1

    def add_named(self, named: Iterable[CaptureOrPath]) -> list[OriginalSample]:
        """Add the captures that the user named, and return the samples among them. Their hooks may differ."""
        samples = []
        for source in named:
            if not isinstance(source, Capture) and _is_finding_or_report(Path(source)):
                continue  # A shell's `captures/*` has these too.
            capture = opened(source)
            if misfit := self._runs.workload_misfit(capture):
                self._left_out[misfit] += 1
            elif sample := self.add(capture, named=True):
                samples.append(sample)
        return samples

    def add(self, capture: Capture, *, named: bool = False) -> OriginalSample | None:
        """Add a run of the probe, and return it as a sample unless it cannot be one."""
        if capture.file_problems():
            self._left_out["with damaged files"] += 1
            return None
        capture = self._runs.as_read_now(capture)
        if result_faults(capture):
            self.unsound.append(capture)
            if capture.request.pins and capture.request.pins.sweep_seed is not None:
                self.tried_seeds.add(capture.request.pins.sweep_seed)
            return None
        if capture.arm == "log" and self._other_pins and not named:
            self._left_out[f"in which {self._other_pins[0]} was not pinned"] += 1
            return None
        seeds = read_seeds(capture, self.seed_hooks)
        if not seeds and self.seed_hooks and self._telling.names:
            self._left_out["without seeds"] += 1
            return None
        sample = OriginalSample(
            capture, seeds, ",".join(seeds) or self._telling.digest(capture), result_of(capture)
        )
        self._sound.append(sample)
        return sample

    def current(self) -> list[OriginalSample]:
        """Return the sound runs that had the same binary and watched files as the newest one, the oldest first."""
        by_age = sorted(self._sound, key=lambda sample: sample.capture.request.id)
        newest = by_age[-1].capture.run.files_before if by_age else None
        return [sample for sample in by_age if sample.capture.run.files_before == newest]

    def lacking(self, wanted: int) -> int:
        """Return how many more runs are needed. Twins count as one only if a pin can give a new run other seeds."""
        runs = self.current()
        have = len(runs)
        if self.can_be_swept:
            swept = {sample.sweep_seed for sample in runs} - {None}
            have = len(swept) + sum(sample.sweep_seed is None for sample in without_twins(runs))
        return max(wanted - have, 0)

    def notes(self, *, named: bool) -> list[str]:
        """Say which runs are not samples, and why."""
        left_out = self._left_out.copy()
        if not named:
            left_out["of an earlier binary or earlier watched files"] = len(self._sound) - len(self.current())
        notes = [f"Left out {count(runs, 'run')} {why}." for why, runs in left_out.items() if runs]
        if self.unsound:
            last = self.unsound[-1]
            notes.append(
                f"Left out {count(len(self.unsound), 'unsound run')} of the original. "
                f"In {last.folder.name}, {result_faults(last)[0]}."
            )
        return notes


def _is_finding_or_report(path: Path) -> bool:
    return path.is_file() and len(path.suffixes) > 2 and path.name[:8].isdigit()


def without_twins(samples: Iterable[OriginalSample]) -> list[OriginalSample]:
    """Keep one of the runs that share their seeds. That is a sweep's if there is one, and else the first."""
    kept: dict[str, OriginalSample] = {}
    for sample in samples:
        twin = kept.get(sample.given)
        if twin is None or (twin.sweep_seed is None and sample.sweep_seed is not None):
            kept[sample.given] = sample
    return list(kept.values())


def first_samples(samples: Sequence[OriginalSample], sweep_seeds: Sequence[int]) -> list[OriginalSample]:
    """Return as many samples as there are seeds: those of these seeds, and then the oldest of the others."""
    rank: dict[int | None, int] = {seed: position for position, seed in enumerate(sweep_seeds)}
    return sorted(samples, key=lambda sample: rank.get(sample.sweep_seed, len(rank)))[: len(rank)]


def disagreeing_twins(samples: Iterable[OriginalSample]) -> tuple[Capture, Capture] | None:
    """Return two runs that have the same seeds and different results, if there are such. No engine matches both."""
    first: dict[str, OriginalSample] = {}
    for sample in samples:
        twin = first.setdefault(sample.given, sample)
        if twin.capture.run.files_before == sample.capture.run.files_before and twin.result != sample.result:
            return twin.capture, sample.capture
    return None
