"""Finds the seed that each AI player got, and writes them as the `--ai-seed` option of the user's engine."""

from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from twinrun.captures.capture import Capture
from twinrun.captures.declared import declared_keys
from twinrun.captures.events import Event, HookReader, read_events, readers
from twinrun.captures.log import EventLog
from twinrun.errors import UsageError, suggest
from twinrun.exports.pinned_seeds import FinalSeed, follow_seeds
from twinrun.jsonable import Jsonable
from twinrun.sots.schema import SeedsSpec, SotsKeys

MAX_SEEDS = 100_000
_DECLARE = "Add `exported_seeds: {hook: HOOK, key: FIELD}` to the probe, and name the probe with --layouts."


class _ExportedSeed(Struct):
    key: int
    seed: int
    observed: Any
    pinned: bool


@dataclass(frozen=True)
class PlayerSeed(Jsonable):
    key: int
    """The number that names whoever got the seed."""
    got: FinalSeed

    def json_form(self) -> _ExportedSeed:
        return _ExportedSeed(self.key, int(self.got.value), self.got.observed, self.got.pinned)


def read_seeds(capture: Capture) -> list[PlayerSeed] | None:
    """Return the seeds in call order, or None if the capture does not say which hook has them."""
    log = EventLog(capture)
    spec = declared_keys(capture, SotsKeys).exported_seeds or _evident_hook(log)
    if not spec or not log.hooks:
        return None
    if log.hook(spec.hook).entries.count > MAX_SEEDS:
        raise UsageError(
            f"{spec.hook} has over {MAX_SEEDS:,} calls.", "Export the events instead, with --format jsonl."
        )
    events = list(read_events(log, [spec.hook]))
    for event in events:
        _require_whole_number(event, spec.key)
        _require_whole_number(event, spec.field)
    seeds = follow_seeds(log, events, spec.field)
    return [PlayerSeed(event.fields[spec.key], seed) for event, seed in zip(events, seeds, strict=True)]


def _evident_hook(log: EventLog) -> SeedsSpec | None:
    """Return the one hook that records a `seed` and one other whole number, if there is such a hook."""
    found = []
    for reader in readers(log):
        numbers = _whole_number_fields(reader)
        if "seed" in numbers and len(numbers) == 2 and reader.hook.entries.count <= MAX_SEEDS:
            numbers.remove("seed")
            found.append(SeedsSpec(hook=reader.hook.name, key=numbers[0]))
    return found[0] if len(found) == 1 else None


def _whole_number_fields(reader: HookReader) -> list[str]:
    return [
        field["name"]
        for name, field in reader.hook.fields.items()
        if name != "observed" and field["kind"] == "value" and field["type"].startswith(("u", "i"))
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


def seed_list(seeds: list[PlayerSeed]) -> str:
    """Return `32=0x…,496=0x…`. A key that was seeded again has its last seed, which the outputs come from."""
    last = {seed.key: seed.got.unsigned for seed in seeds}
    return ",".join(f"{key}={value:#010x}" for key, value in last.items())


def ai_seeds(capture: Capture) -> str:
    """Return what follows `--ai-seed`. It is an error if the capture has no seeds."""
    seeds = read_seeds(capture)
    if not seeds:
        cause = f"{capture.folder} has no seeds to list."
        if capture.calls and seeds is None:
            raise UsageError(cause, _DECLARE)
        raise UsageError(cause, "Export a logged or pinned run whose seed hook fired.")
    return seed_list(seeds)


def ai_seed_option(capture: Capture, *, to_file: bool) -> str:
    """Return the text of `export --format ai-seed`."""
    text = f"--ai-seed {ai_seeds(capture)}\n"
    # On standard output the line stands alone, so that a shell can splice it into a command.
    if capture.arm == "pin" and to_file:
        text += "# This run was pinned.\n"
    return text
