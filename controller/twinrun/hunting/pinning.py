"""The hooks that watch the sources and pin their sites, as a probe writes them."""

import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from twinrun.hunting.catalogue import Catalogue
from twinrun.hunting.sites import Hooks, Site, SiteCalls

_DATE = 10**9
"""A clock that shows more seconds than this tells the date. The others count from boot, or from the start."""
_SHAKE = 400 * 86400 + 13 * 3600 + 37 * 60 + 11
"""Seconds that change the year, the month, the day, the weekday, the hour, the minute and the second."""
_STAGGER = 61
"""Seconds between the shaken clocks of two sites, so that what is timed from one to the other seems slow."""


@dataclass(frozen=True)
class Pinning:
    catalogue: Catalogue
    taken: Collection[str]
    """The names of the probe's own hooks."""
    seen: Mapping[Site, SiteCalls]

    @cached_property
    def hooks(self) -> Hooks:
        """A hook pins one field, so a source has one for each."""
        named = {}
        for source, spec in self.catalogue.sources.items():
            for number, field in enumerate(spec.fields):
                name = f"{source}_{field}" if number else source
                while name in self.taken:
                    name += "_"
                named[name] = source, field
        return named

    def write(
        self,
        pinned: Collection[Site],
        *,
        shaken: Collection[Site] = (),
        watching: bool = False,
        optional: Collection[Site] = (),
    ) -> dict[str, dict[str, Any]]:
        """The hooks that these pins need or, if `watching`, all."""
        written = {}
        for name, (source, field) in self.hooks.items():
            pins = [
                {"field": field, "caller": site.caller, **self._values(site, field, site not in pinned)}
                | ({"optional": "true"} if site in optional else {})
                for site, sighting in self.seen.items()
                if site.source == source and field in sighting.values and (site in pinned or site in shaken)
            ]
            if pins or watching:
                extra = {"optional": "true"} if watching or all("optional" in pin for pin in pins) else {}
                written[name] = _as_text(self.catalogue.sources[source].hook(field) | extra | {"pin": pins})
        return written

    def _values(self, site: Site, field: str, shaken: bool) -> dict[str, Any]:
        source, sighting = self.catalogue.sources[site.source], self.seen[site]
        if source.kind == "random":
            # One constant would hang a program that redraws until it gets something else.
            return {"seed": zlib.crc32(f"{site.source} {site.caller}".encode()) % 1_000_000}
        if source.kind != "clock":
            return {"value": sighting.values[field][0] if source.value is None else source.value}
        # All callers of a clock see one time, so none finds that it has gone backwards.
        kin = [each for other, each in self.seen.items() if other.source == site.source]
        start, *rest = next(each.values[field] for each in kin if field in each.values)
        tick = source.tick or 1
        if source.tick and start > _DATE * tick:
            start = next(iter(kin[0].values.values()))[0] - _SHAKE * tick * shaken
        elif source.tick:
            start, rest = (
                tick,
                [0] * len(rest),
            )  # Behind the real one even after a reboot: nobody waits for it.
        if shaken:
            start += (1 + [each is sighting for each in kin].index(True)) * (_STAGGER * tick + (tick > 1))
        pin: dict[str, Any] = {"value": [start, *rest] if rest else start}
        if source.tick:
            pin |= {"tick": tick} if shaken else {"tick": tick, "hold": 2 * sighting.calls + 2}
        return pin


def _as_text(value: Any) -> Any:
    """As the YAML reader would give it."""
    if isinstance(value, dict):
        return {key: _as_text(each) for key, each in value.items()}
    return list(map(_as_text, value)) if isinstance(value, list) else str(value)
