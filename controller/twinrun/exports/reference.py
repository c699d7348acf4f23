"""Lets the tests of the user's engine assert against a capture."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from twinrun.captures.capture import Capture
from twinrun.captures.decoded import readable_output
from twinrun.captures.events import Event, read_events
from twinrun.captures.faults import faults
from twinrun.captures.log import EventLog
from twinrun.captures.opening import opened
from twinrun.compare.files import read_leaves
from twinrun.compare.leave_out import compare_kept
from twinrun.departures.compare_trace import compare_lines, compare_trace, hooked_log
from twinrun.departures.original import comparable_fields
from twinrun.departures.result import TraceComparison
from twinrun.departures.sites import GivenSites
from twinrun.departures.trace import trace_of
from twinrun.errors import UsageError, suggest
from twinrun.exports.pinned_seeds import follow_seeds, passed_a_number
from twinrun.formats.base import Value
from twinrun.formats.wrapping import read_content
from twinrun.wording import ABSENT, count, plain

_LISTED = 20


def open_reference(folder: Path | str) -> "Reference":
    """Open a capture to assert against. It must pass `verify` and have no faults."""
    capture = opened(folder, verified=True)
    if found := faults(capture):
        raise UsageError(
            f"The capture {folder} is inconclusive: {'; '.join(found)}.", "Assert against a sound capture."
        )
    return Reference(capture)


@dataclass(frozen=True)
class Reference:
    """A sound capture of the original, with the assertions that an engine's tests need."""

    capture: Capture

    def seeds(self, hook: str | None = None) -> list[Any]:
        """Return the seeds that the program ran with, in call order: the hook's pinned field, or else its field `seed`."""
        return [seed for _, seed in self._seeded(hook)]

    def seeds_by(self, key: str, hook: str | None = None) -> dict[Any, Any]:
        """Return the seeds by the value of another field of their hook, such as the id of the object that was seeded."""
        found: dict[Any, Any] = {}
        for event, seed in self._seeded(hook, key):
            if found.setdefault(_field(event, key), seed) != seed:
                raise UsageError(f"{key} {event.fields[key]} has several seeds.", "Take them from seeds().")
        return found

    def events(self, *hooks: str) -> list[Event]:
        """Return the events of these hooks, or of all hooks."""
        return list(read_events(hooked_log(self.capture), hooks))

    def output(self, name: str | None = None) -> Path:
        """Return the path of an output. `name` may be left out if there is only one."""
        return self.capture.output(self._output_name(name))

    def _output_name(self, name: str | None) -> str:
        if not self.capture.outputs:
            raise UsageError(f"Only events are outputs of {self.capture.folder}.", "Assert on its events.")
        if name is None and len(self.capture.outputs) > 1:
            raise UsageError(
                f"{self.capture.folder} has several outputs.", f"Name one: {', '.join(self.capture.outputs)}."
            )
        return name or next(iter(self.capture.outputs))

    def leaf(self, path: str, name: str | None = None) -> Value:
        """Return the one leaf at `path` in an output."""
        found = read_leaves(readable_output(self.capture, self._output_name(name)), path)
        if len(found) != 1:
            raise UsageError(f"{path} matches {len(found)} leaves.", "Write it as `twinrun diff` prints it.")
        return next(iter(found.values()))

    def assert_output(
        self, actual: Path | str | bytes, name: str | None = None, *, inflate: bool = False
    ) -> None:
        """Assert that a file, or these bytes, equal the output in all that its probe does not leave out.

        With `inflate`, they may differ in how they are compressed or packed.
        """
        __tracebackhide__ = True
        expected = self.output(name)
        with tempfile.TemporaryDirectory() as scratch:
            if isinstance(actual, bytes):
                ours = Path(scratch, "actual")
                ours.write_bytes(actual)
            else:
                ours = Path(actual)
            diff = compare_kept(self.capture, self._output_name(name), expected, ours)
            if diff.equal or (inflate and read_content(expected).parts == read_content(ours).parts):
                return
        lines = [
            f"  {place.path}: the capture has {place.a or ABSENT}, and yours {place.b or ABSENT}"
            for place in diff.differences[:_LISTED]
        ]
        if diff.total > _LISTED:
            lines.append(f"  ... and {diff.total - _LISTED:,} more")
        raise AssertionError(plain("\n".join([f"Yours differs from {expected}", *lines, *diff.notes])))

    def assert_events(self, hook: str, actual: Iterable[Mapping[str, Any]]) -> None:
        """Assert that the hook's calls are these, in order. Each mapping has the fields to compare, as in a trace."""
        __tracebackhide__ = True
        log, calls = hooked_log(self.capture), list(actual)
        if not log.hook(hook).entries.count:
            raise AssertionError(f"{hook} never fired in the capture, so there is nothing to compare.")
        for number, fields in enumerate(calls):
            if not fields:
                raise AssertionError(f"Your call {number} of {hook} has no field to compare.")
        found = compare_lines(log, trace_of(hook, calls, comparable_fields(log)), {}, [hook])
        if found.first and not (found.first.a and found.first.b):
            calls_of_each = (
                f"The capture has {count(log.calls[hook], 'call')} of {hook}, and yours {len(calls):,}."
            )
            _fail(found, calls_of_each)
        if not found.equal:
            _fail(found)

    def assert_trace(
        self, trace: Path | str, sites: GivenSites | None = None, hooks: Sequence[str] = ()
    ) -> None:
        """Assert that an engine's trace, in JSON Lines, has the capture's events, with all hooks in one order."""
        __tracebackhide__ = True
        found = compare_trace(self.capture, Path(trace), sites, hooks)
        if not found.equal:
            _fail(found)

    def _seeded(self, hook: str | None, key: str | None = None) -> list[tuple[Event, Any]]:
        """Return the calls of the one hook that has seeds, each with the seed that its generator got."""
        events = self.events(hook) if hook else self.events()
        log = EventLog(self.capture)
        events = [
            event for event in events if "call" not in log.hook(event.hook).hook or passed_a_number(event)
        ]
        # If some hooks have both the key and a seed, only they can be meant.
        keyed = [event for event in events if key in event.fields and event.fields.keys() & {"used", "seed"}]
        events = keyed or events
        field = "used" if any("used" in event.fields for event in events) else "seed"
        seeded = [event for event in events if field in event.fields]
        hooks = list(dict.fromkeys(event.hook for event in seeded))
        if len(hooks) != 1:
            raise UsageError(
                f"{len(hooks)} hooks of {self.capture.folder} recorded seeds.",
                f"Name one: {', '.join(hooks)}." if hooks else "Give a hook a pin, or a field named `seed`.",
            )
        seeds = follow_seeds(log, seeded, field)
        return [(event, seed.value) for event, seed in zip(seeded, seeds, strict=True)]


def _field(event: Event, name: str) -> Any:
    if name not in event.fields:
        raise UsageError(f"{event.hook} has no field {name!r}.", suggest(name, list(event.fields)))
    return event.fields[name]


def _fail(found: TraceComparison, *headlines: str) -> NoReturn:
    __tracebackhide__ = True
    lines = list(headlines)
    for place in found.first.differences if found.first else found.differences:
        name = place.path.removeprefix("events/").replace("/", ".")
        lines.append(f"{name}: the capture has {place.a or ABSENT}, and yours {place.b or ABSENT}")
    if found.first:
        lines += found.first.lines
    raise AssertionError(plain("\n".join([*lines, *found.notes, *found.faults])))
