"""Reduces the events that are a run's output to one digest, which is the same wherever and whenever it is worked out.

It covers what `diff` compares: each thread's calls in their order, with their callers and fields. It does not depend on
the threads' numbers, on addresses, or on the calls of other hooks.
"""

import hashlib
from dataclasses import dataclass

import numpy as np

from twinrun.arrays import Rows
from twinrun.captures.capture import Capture
from twinrun.captures.events import HookReader
from twinrun.captures.log import CUT, UNREADABLE, Calls, EventLog, status
from twinrun.compare.shared import shared
from twinrun.compare.sides import NEVER_RETURNED, Batch, ComparableColumn, Side
from twinrun.compare.threads import survey_side
from twinrun.structures.elements import WalkPath
from twinrun.structures.masks import Mask, recorded_mask
from twinrun.structures.walk_digest import WalkDigester
from twinrun.structures.walk_settings import walk_fields

_MOST_REMEMBERED = 1 << 12


@dataclass(frozen=True)
class EventDigest:
    """The events that are one run's output, in short."""

    sha256: str
    faults: tuple[str, ...]
    """Why an equal digest would not prove the events equal."""
    masked_bytes: int
    missing_values: int
    """How many values could not be read, or belong to a call that never returned. Only that fact is compared."""


class _OutputSide(Side):
    """Gives buffers and walks as words that every process works out alike, which Python's own hash is not."""

    def __init__(self, log: EventLog, mask: Mask) -> None:
        super().__init__(log)
        self.walks = WalkDigester(log.notes, mask)
        self.cut_short: set[str] = set()
        self.readable: set[str] = set()
        self.unreadable: set[str] = set()
        """The fields that could not be read in some call that has them. `readable` are those that could in some."""

    def column(self, hook: str, name: str, batch: Batch) -> ComparableColumn:
        column = self._column(hook, name, batch)
        if column.status is None or (column.status == 0).any():
            self.readable.add(f"{hook}.{name}")
        elif (column.status == UNREADABLE).any():
            self.unreadable.add(f"{hook}.{name}")
        return column

    def _column(self, hook: str, name: str, batch: Batch) -> ComparableColumn:
        field = self.log.hooks[hook].fields.get(name)
        if field is None or field["ring"] is None:
            return super().column(hook, name, batch)
        recorded = self.recorded(hook, name, batch)
        statuses = status(recorded.rows, recorded.index)
        if (statuses == CUT).any():
            self.cut_short.add(f"{hook}.{name}")
        statuses[recorded.row_numbers < 0] = NEVER_RETURNED
        if field["kind"] == "walk":
            digests = self._walk_digests(hook, name, batch)
        else:
            blobs = recorded.table.blobs(recorded.index, recorded.row_numbers)
            digests = [hashlib.sha256(blob).digest() for blob in blobs]
        words: Rows = np.frombuffer(b"".join(digests), "<u8")[::4]
        return ComparableColumn(words, statuses if statuses.any() else None)

    def _walk_digests(self, hook: str, name: str, batch: Batch) -> list[bytes]:
        calls = Calls(int(batch.rows[0]), batch.entries, batch.exits, batch.exit_rows)
        walks = HookReader(self.log, self.log.hooks[hook]).column(calls, name)
        return [
            self.walks.digest(
                walk["value"] if isinstance(walk, dict) else walk,
                WalkPath(hook, hook).element(row).field(name),
            )
            for row, walk in zip(batch.rows.tolist(), walks, strict=True)
        ]


_remembered: dict[str, EventDigest] = {}
"""The digests of the runs that were last asked about, by a digest of all that each depends on."""


def digest_events(capture: Capture, hooks: list[str]) -> EventDigest:
    """Return the digest of the events of these hooks, which are the run's output."""
    key = hashlib.sha256(
        ascii(
            [capture.request.id, capture.run.files, capture.request.probe, capture.request.workload.events]
        ).encode()
    ).hexdigest()
    if key not in _remembered:
        if len(_remembered) == _MOST_REMEMBERED:
            _remembered.clear()
        _remembered[key] = _digest(capture, hooks)
    return _remembered[key]


def _digest(capture: Capture, hooks: list[str]) -> EventDigest:
    log = EventLog(capture)
    for hook in hooks:
        log.hook(hook)  # This refuses a capture that lacks it.
    fields = shared(log, log, hooks).fields
    for walk in walk_fields(capture):
        if walk.hook in fields:
            fields[walk.hook].append(walk.field)
    side = _OutputSide(log, recorded_mask(capture))
    threads = survey_side(side, tuple((hook, tuple(fields[hook])) for hook in hooks)).values()
    digest = hashlib.sha256(b"".join(sorted(thread.digest.digest() for thread in threads)))
    faults = [f"the output {name} was cut short: raise its `limit`" for name in sorted(side.cut_short)]
    if unproven := side.walks.unproven:
        faults.append(f"the output events/{unproven.path} is {unproven.reason}")
    faults += [
        f"the output {name} could not be read in any call: correct that field, or remove it"
        for name in sorted(side.unreadable - side.readable)
    ]
    missing = sum(thread.gaps.total() for thread in threads)
    return EventDigest(digest.hexdigest(), tuple(faults), side.walks.masked_bytes, missing)
