"""A sweep's runs: how one is taken, and how they are found again. The captures are its only journal."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from twinrun.captures.capture import INCOMPLETE, Capture, open_capture
from twinrun.captures.concealed import MARK
from twinrun.captures.faults import faults
from twinrun.captures.request import ProbeOnRecord
from twinrun.captures.store import Store
from twinrun.captures.verify import verify
from twinrun.errors import TwinrunError, UsageError
from twinrun.guests import holds
from twinrun.guests.session import Session, StoppedError
from twinrun.guests.waiting import BusyError
from twinrun.predictions.on_record import Stated
from twinrun.probe.plan import Plan
from twinrun.progress import quiet
from twinrun.running.describe import describe
from twinrun.running.fleet import Fleet
from twinrun.running.pins import Pins, bind_pins
from twinrun.running.take import ATTEMPTS, setup_of, take
from twinrun.sweeping.outcomes import Point, Setting, SweepRun
from twinrun.sweeping.sample_reader import SampleReader

_NAME = re.compile(r"-([0-9a-f]{8})-s([0-9a-f]{1,16})-[0-9a-f]{4}(-|$)")


@dataclass(frozen=True)
class Order:
    """All that a worker needs to take one run."""

    plan: Plan
    described: ProbeOnRecord
    pins: Pins
    label: str
    store: Path
    not_before: float
    reset: bool

    def take_on(self, session: Session, job_id: str | None = None) -> Capture:
        # A second attempt would not find the guest freshly reset.
        with (
            holds.freshly_reset(session, session.purpose or "", quiet)
            if self.reset
            else contextlib.nullcontext()
        ):
            return take(
                session,
                Store(self.store),
                self.plan,
                "pin",
                self.pins,
                not_before=self.not_before,
                label=self.label,
                job_id=job_id,
                described=self.described,
                attempts=1 if self.reset else ATTEMPTS,
            )

    def take_in(self, fleet: Fleet) -> Capture:
        return fleet.use(self.take_on, _blame)


def _blame(capture: Capture) -> str | None:
    """A crash is the program's own. A time-out may be the guest's, as when its desktop is locked."""
    return None if capture.run["ending"]["how"] == "crashed" else next(iter(faults(capture)), None)


def _pins(plan: Plan, seed: int) -> Pins:
    pins = bind_pins(plan, sweep_seed=seed)
    if any(step["do"] == "keep_sample" for step in plan.workload["steps"]):
        # A key comes again at each reload, and its value would make every sample a copy of the first.
        rules = [rule for hook in pins.instrument["hooks"] if hook["pin"] for rule in hook["pin"]["rules"]]
        for rule, source in zip(rules, pins.origin.sources.values(), strict=True):
            if source == "the sweep":
                rule["by"] = None
    return pins


class Samples:
    """A series is the runs that differ only in their seeds. Each run's name has its series and its seed."""

    def __init__(self, plans: Mapping[Setting, Plan], store: Store, *, reset: bool) -> None:
        self.plans, self.store, self.reset = plans, store, reset
        self.damaged: list[str] = []
        self._plain_series = {
            setting: setup_of(plan.workload, "pin", _pins(plan, 0).instrument)
            for setting, plan in plans.items()
        }
        self._series = {
            setting: store.key().conceal(series) if plans[setting].probe.withheld else series
            for setting, series in self._plain_series.items()
        }
        # A run of format 1 has the plain series even if it had a withheld value.
        either = (*self._plain_series.items(), *self._series.items())
        self._settings = {series[:MARK]: setting for setting, series in either}
        if len(set(self._plain_series.values())) < len(plans):
            raise UsageError(
                "Two settings of --vary ask for the very same run.",
                "Vary a variable that the workload or a hook uses.",
            )
        self._described = {setting: describe(plan.probe) for setting, plan in plans.items()}
        self.stated = {
            setting: Stated.by(plan.probe.spec, self._described[setting].declares)
            for setting, plan in plans.items()
        }
        self._reader = SampleReader(self.stated)
        self._read: set[str] = set()

    def order(self, point: Point, not_before: float = 0.0) -> Order:
        plan, series = self.plans[point.setting], self._series[point.setting]
        pins = _pins(plan, point.seed)
        return Order(
            plan,
            self._described[point.setting],
            replace(pins, origin=msgspec.structs.replace(pins.origin, series=series)),
            f"{plan.probe.path.stem[:13]}-{series[:MARK]}-s{point.seed:x}",
            self.store.root.absolute(),
            not_before,
            self.reset,
        )

    def read(self, point: Point, capture: Capture) -> SweepRun:
        self._read.add(capture.folder.name)
        return self._reader.read(point, capture)

    def stored(self, points: set[Point]) -> Iterator[SweepRun]:
        """The whole runs of these points that have not been read yet."""
        for point, folder in self._named(points):
            if folder.name in self._read or (folder / INCOMPLETE).exists():
                continue
            try:
                capture = open_capture(folder)
                whole = capture.lost_events or not verify(folder)
            except UsageError:
                whole = False
            if not whole:
                self._read.add(folder.name)
                self.damaged.append(folder.name)
            elif self._is_of(point.setting, capture):
                yield self.read(point, capture)

    def unfinished(self, points: set[Point]) -> dict[str, Point]:
        """The jobs that were started and never came back."""
        return {folder.name: point for point, folder in self._named(points) if (folder / INCOMPLETE).exists()}

    def recover(self, session: Session, jobs: dict[str, Point]) -> None:
        """Fetches those of the jobs that the guest went on to finish. If that fails, they are simply run again."""
        with contextlib.suppress(TwinrunError, StoppedError):
            for job_id in jobs.keys() & set(session.ask({"op": "spooled"})):
                with contextlib.suppress(BusyError):
                    replace(self.order(jobs[job_id]), reset=False).take_on(session, job_id)

    def _is_of(self, setting: Setting, capture: Capture) -> bool:
        series = capture.request.pins.series if capture.request.pins else None
        return series in (self._series[setting], self._plain_series[setting])

    def _named(self, points: set[Point]) -> Iterator[tuple[Point, Path]]:
        for folder in self.store.folders():
            found = _NAME.search(folder.name)
            setting = self._settings.get(found[1]) if found else None
            if found and setting is not None and (point := Point(int(found[2], 16), setting)) in points:
                yield point, folder
