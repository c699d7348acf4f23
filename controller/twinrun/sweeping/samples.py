"""Writes the orders for a sweep's runs, and finds those runs again. The captures are a sweep's only journal."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from twinrun.captures.capture import INCOMPLETE, Capture, open_capture
from twinrun.captures.concealed import MARK
from twinrun.captures.request import fields_of
from twinrun.captures.store import Store
from twinrun.captures.verify import verify
from twinrun.errors import UsageError
from twinrun.predictions.on_record import Stated
from twinrun.probe.plan import Plan
from twinrun.runner.job import Instrument
from twinrun.running.describe import describe
from twinrun.running.order import Order, Placement
from twinrun.running.pins import FROM_SWEEP, Pins, bind_pins
from twinrun.running.setup_digest import setup_of
from twinrun.sweeping.outcomes import Point, Setting, SweepRun
from twinrun.sweeping.sample_reader import SampleReader
from twinrun.verdicts.surroundings import Environment, environment_of

_NAME = re.compile(r"-(?P<series>[0-9a-f]{8})-s(?P<seed>[0-9a-f]{1,16})-[0-9a-f]{4}(-|$)")


class SampleStore:
    """A sweep's runs in a store.

    A series is the runs that differ only in their seeds, so each setting has one. It is known by a digest, and
    each run's name has the start of that digest and the run's seed.
    """

    def __init__(self, plans: Mapping[Setting, Plan], store: Store) -> None:
        self.plans, self.store = plans, store
        self.damaged: list[str] = []
        """The names of the stored runs that were found and could not be used."""
        self._plain_series = {
            setting: setup_of(plan.workload, "pin", _pins_for(plan, 0).instrument)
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
        self.stated = {
            setting: Stated.in_probe(plan.probe.spec, describe(plan.probe).declares)
            for setting, plan in plans.items()
        }
        self._reader = SampleReader(self.stated)
        self._read: set[str] = set()
        self._environments: dict[str, Environment | None] = {}

    def order(self, point: Point, placement: Placement) -> Order:
        """Return the order for a run of this point, with a name by which it can be found again."""
        plan, series = self.plans[point.setting], self._series[point.setting]
        pins = _pins_for(plan, point.seed)
        return Order(
            plan,
            "pin",
            Store(self.store.root.absolute()),  # A cluster's workers have another current folder.
            replace(pins, origin=msgspec.structs.replace(pins.origin, series=series)),
            placement,
            label=f"{plan.probe.path.stem[:13]}-{series[:MARK]}-s{point.seed:x}",
        )

    def read(self, point: Point, capture: Capture) -> SweepRun:
        """Read a run's outcomes, and remember it so that `unread` leaves it out."""
        taken = self._reader.read(point, capture)
        # This comes last, so that `unread` still finds a run whose reading Ctrl-C has cut short.
        self._read.add(capture.folder.name)
        return taken

    def environment_of(self, taken: SweepRun) -> Environment | None:
        """Return a run's environment, which is read only when it is first asked for."""
        name = taken.run.name
        if name not in self._environments:
            self._environments[name] = environment_of(open_capture(self.store.root / name))
        return self._environments[name]

    def unread(self, points: set[Point]) -> Iterator[SweepRun]:
        """Read the whole stored runs of these points that have not been read yet."""
        for point, folder in self._folders_of(points):
            if folder.name in self._read or (folder / INCOMPLETE).exists():
                continue
            capture = _open_undamaged(folder)
            if capture is None:
                self._read.add(folder.name)
                self.damaged.append(folder.name)
            elif self._is_of(point.setting, capture):
                yield self.read(point, capture)

    def unfinished(self, points: set[Point]) -> dict[str, Order]:
        """Return the order of each job for these points that was started and never came back, by the job's id."""
        return {
            folder.name: self.order(point, Placement())
            for point, folder in self._folders_of(points)
            if (folder / INCOMPLETE).exists()
        }

    def _is_of(self, setting: Setting, capture: Capture) -> bool:
        """Return whether a capture has the setting's whole series, of which its name has only the start."""
        series = capture.request.pins.series if capture.request.pins else None
        if series not in (self._series[setting], self._plain_series[setting]):
            return False
        # A field that has since been given a type has the same series, but its outcomes would be read as before.
        return _untyped_fields(capture.request.instrument) <= _untyped_fields(self.plans[setting].instrument)

    def _folders_of(self, points: set[Point]) -> Iterator[tuple[Point, Path]]:
        """Yield each folder whose name says that it is a run of one of these points."""
        for folder in self.store.folders():
            name = _NAME.search(folder.name)
            if name and name["series"] in self._settings:
                point = Point(int(name["seed"], 16), self._settings[name["series"]])
                if point in points:
                    yield point, folder


def _untyped_fields(instrument: Instrument | None) -> set[str]:
    """Return the fields that state no type, each as HOOK.FIELD."""
    if not instrument:
        return set()
    names = set()
    for hook in instrument["hooks"]:
        names |= {f"{hook['name']}.{field['name']}" for field in fields_of(hook) if field.get("untyped")}
    return names


def _open_undamaged(folder: Path) -> Capture | None:
    """Open a capture, or return None if it is damaged. One that lost events is unsound, which is not damage."""
    try:
        capture = open_capture(folder)
        return capture if capture.lost_events or not verify(folder) else None
    except UsageError:
        return None


def _pins_for(plan: Plan, seed: int) -> Pins:
    pins = bind_pins(plan, sweep_seed=seed)
    if any(step["do"] == "keep_sample" for step in plan.workload["steps"]):
        # A key comes again at each reload, and its value would make every sample a copy of the first.
        rules = [rule for hook in pins.instrument["hooks"] if hook["pin"] for rule in hook["pin"]["rules"]]
        for rule, source in zip(rules, pins.origin.sources.values(), strict=True):
            if source == FROM_SWEEP:
                rule["by"] = None
    return pins
