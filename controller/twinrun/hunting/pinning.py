"""Writes the hooks that watch the sources of variation and pin their sites, in the form that a probe has them."""

import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from twinrun.hunting.catalogue import Catalogue, unused_name
from twinrun.hunting.sites import Site, SiteCalls, WatchedField

_DATE = 10**9
"""A clock that shows more seconds than this tells the date. The others count from boot, or from the start."""
_SHAKE = 400 * 86400 + 13 * 3600 + 37 * 60 + 11
"""Seconds that change the year, the month, the day, the weekday, the hour, the minute and the second."""
_STAGGER = 61
"""Seconds between the shaken clocks of two sites, so that what is timed from one to the other seems slow."""


@dataclass(frozen=True)
class Pinning:
    """Knows the sites that the program has been seen to call, and what to pin each of them to."""

    catalogue: Catalogue
    taken: Collection[str]
    """The names of the probe's own hooks."""
    seen: Mapping[Site, SiteCalls]

    @cached_property
    def hooks(self) -> dict[str, WatchedField]:
        """What each of the hunt's hooks watches, by its name. A hook pins one field, so each field has its own."""
        named = {}
        for source, spec in self.catalogue.sources.items():
            for number, field in enumerate(spec.fields):
                name = unused_name(f"{source}_{field}" if number else source, self.taken)
                named[name] = WatchedField(source, field)
        return named

    def write(
        self,
        pinned: Collection[Site],
        *,
        shaken: Collection[Site] = (),
        watching: bool = False,
        optional: Collection[Site] = (),
    ) -> dict[str, dict[str, Any]]:
        """Return the hooks that pin these sites or, if `watching`, a hook for every source.

        The `shaken` clocks that are not pinned show another date, and race. A run need not reach `optional` sites.
        """
        written = {}
        for name, (source, field) in self.hooks.items():
            pins = []
            for site, calls in self.seen.items():
                if site.source == source and field in calls.values and (site in pinned or site in shaken):
                    values = self._values(site, field, shaken=site not in pinned)
                    pin = {"field": field, "caller": site.caller, **values}
                    if site in optional:
                        pin["optional"] = "true"
                    pins.append(pin)
            if pins or watching:
                hook = self.catalogue.sources[source].hook(field)
                if watching or all("optional" in pin for pin in pins):
                    hook["optional"] = "true"
                written[name] = _as_text({**hook, "pin": pins})
        return written

    def filling(self, fill: int) -> dict[str, dict[str, Any]]:
        """Return the hooks that fill fresh memory with this byte."""
        allocators = self.catalogue.allocators.items()
        return {unused_name(f"fill_{name}", self.taken): each.hook(fill) for name, each in allocators}

    def _values(self, site: Site, field: str, *, shaken: bool) -> dict[str, Any]:
        """Return the keys of a pin that give it its values."""
        source = self.catalogue.sources[site.source]
        if source.kind == "clock":
            return self._clock_values(site, field, shaken=shaken)
        if source.kind == "random":
            # One constant would hang a program that redraws until it gets something else.
            return {"seed": zlib.crc32(f"{site.source} {site.caller}".encode()) % 1_000_000}
        if source.value is not None:
            return {"value": source.value}
        return {"value": self.seen[site].values[field][0]}

    def _clock_values(self, site: Site, field: str, *, shaken: bool) -> dict[str, Any]:
        """Return a clock's pin. All its callers start from one time, so none finds that it has gone backwards."""
        tick = self.catalogue.sources[site.source].tick
        callers = [other for other in self.seen if other.source == site.source]
        readings = [self.seen[caller].values for caller in callers]
        start, *fractions = next(values[field] for values in readings if field in values)
        if tick and start > _DATE * tick:
            first_reading, *_ = readings[0].values()
            start = first_reading[0]
            if shaken:
                start -= _SHAKE * tick
        elif tick:
            # One second is behind the real clock even after a reboot, so nobody waits for it.
            start, fractions = tick, [0] * len(fractions)
        if shaken:
            start += (1 + callers.index(site)) * _stagger(tick or 1)
        pin: dict[str, Any] = {"value": [start, *fractions] if fractions else start}
        if tick:
            pin["tick"] = tick
            if not shaken:
                pin["hold"] = 2 * self.seen[site].calls + 2
        return pin


def _stagger(tick: int) -> int:
    """Return `_STAGGER` in a clock's units. One that is finer than seconds gets one more, to change its fraction."""
    return _STAGGER * tick + 1 if tick > 1 else _STAGGER


def _as_text(value: Any) -> Any:
    """Turn every number in a nested value into text, as the reader of probes would give it."""
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    return str(value)
