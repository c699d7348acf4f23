"""The seeds of a capture, each under the key of whoever got it."""

from dataclasses import dataclass
from typing import Any

from twinrun.captures.capture import Capture
from twinrun.captures.events import Event, read_events, readers
from twinrun.captures.layouts import declared
from twinrun.captures.log import EventLog
from twinrun.errors import UsageError, suggest
from twinrun.exports.pinned_seeds import FinalSeed, follow_seeds
from twinrun.probe.command_schema import SeedsSpec

MAX_SEEDS = 100_000
DECLARE = "Add `exported_seeds: {hook: HOOK, key: FIELD}` to the probe, and name the probe with --layouts."


@dataclass(frozen=True)
class Seed:
    key: int
    got: FinalSeed

    @property
    def seed(self) -> int:
        """The one that the generator got."""
        return int(self.got.value)

    def as_json(self) -> dict[str, Any]:
        return {"key": self.key, "seed": self.seed, "observed": self.got.observed, "pinned": self.got.pinned}


def _evident(log: EventLog) -> SeedsSpec | None:
    """The one hook that records a `seed` and one other whole number, if there is such a hook."""
    found = []
    for reader in readers(log):
        fields = (field for name, field in reader.hook.fields.items() if name != "observed")
        numbers = [field["name"] for field in fields if field["kind"] == "value" and field["type"][0] in "ui"]
        if "seed" in numbers and len(numbers) == 2 and reader.hook.entries.count <= MAX_SEEDS:
            numbers.remove("seed")
            found.append(SeedsSpec(hook=reader.hook.name, key=numbers[0]))
    return found[0] if len(found) == 1 else None


def read_seeds(capture: Capture) -> list[Seed] | None:
    """In call order. None if the capture does not say which they are."""
    log = EventLog(capture)
    spec = declared(capture).exported_seeds or _evident(log)
    if not spec or not log.hooks:
        return None
    if log.hook(spec.hook).entries.count > MAX_SEEDS:
        raise UsageError(
            f"{spec.hook} has over {MAX_SEEDS:,} calls.", "Export the events instead, with --format jsonl."
        )
    events = list(read_events(log, [spec.hook]))
    for event in events:
        for name in (spec.key, spec.field):
            _require_whole_number(event, name)
    return [
        Seed(event.fields[spec.key], got)
        for event, got in zip(events, follow_seeds(log, events, spec.field), strict=True)
    ]


def _require_whole_number(event: Event, name: str) -> None:
    if name not in event.fields:
        raise UsageError(
            f"exported_seeds: {event.hook} has no field {name!r}.", suggest(name, list(event.fields))
        )
    if not isinstance(event.fields[name], int):
        raise UsageError(
            f"{event.hook}.{name} is not a whole number in event {event.seq}: {event.fields[name]}.",
            "Correct the field, and run again.",
        )


def seed_list(seeds: list[Seed]) -> str:
    """`32=0x…,496=0x…`. A key that was seeded again has its last seed, which is the one that the outputs come from."""
    last = {each.key: each.got.unsigned for each in seeds}
    return ",".join(f"{key}={seed:#010x}" for key, seed in last.items())
