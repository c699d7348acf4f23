"""The seeds of a capture, each under the key of whoever got it."""

from dataclasses import dataclass

from twinrun.captures.capture import Capture
from twinrun.captures.events import read_events, readers
from twinrun.captures.layouts import declared
from twinrun.captures.log import EventLog
from twinrun.errors import UsageError, suggest
from twinrun.probe.command_schema import SeedsSpec

MAX_SEEDS = 100_000
DECLARE = "Add `exported_seeds: {hook: HOOK, key: FIELD}` to the probe, and name the probe with --layouts."


@dataclass(frozen=True)
class Seed:
    key: int
    seed: int
    """The one that the program used."""
    observed: int
    pinned: bool


def _evident(log: EventLog) -> SeedsSpec | None:
    """The one hook that records a `seed` and one other whole number, if there is such a hook."""
    found = []
    for reader in readers(log):
        fields = (reader.field(name) for name in reader.sources if name not in ("observed", "used"))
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
    seeds = []
    for event in read_events(log, [spec.hook]):
        for name in (spec.key, spec.field):
            if name not in event.fields:
                raise UsageError(
                    f"exported_seeds: {spec.hook} has no field {name!r}.", suggest(name, list(event.fields))
                )
            if not isinstance(event.fields[name], int):
                raise UsageError(
                    f"{spec.hook}.{name} is not a whole number in event {event.seq}: {event.fields[name]}.",
                    "Correct the field, and run again.",
                )
        pin = log.hooks[spec.hook].hook["pin"]
        own = event.fields if pin and pin["field"] == spec.field else {}
        seed = event.fields[spec.field]
        seeds.append(Seed(event.fields[spec.key], seed, own.get("observed", seed), own.get("pinned", False)))
    return seeds


def seed_list(seeds: list[Seed]) -> str:
    """`32=0x…,496=0x…`. A key that was seeded again has its last seed, which is the one that the outputs come from."""
    last = {each.key: each.seed for each in seeds}
    return ",".join(f"{key}={seed + 2**32 * (seed < 0):#010x}" for key, seed in last.items())
