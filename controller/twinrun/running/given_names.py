"""Stores with a hooked run the names that its probe gives to addresses, so that reading it needs no probe."""

import gzip
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

import msgspec

from twinrun.captures.capture import member
from twinrun.captures.function_names import GIVEN_NAMES, GivenName
from twinrun.probe.places.resolve import Places
from twinrun.runner import digests
from twinrun.runner.record import RunRecord

_encoded: WeakKeyDictionary[Places, bytes] = WeakKeyDictionary()
"""Kept for as long as each plan is, since a disassembler's export may have a hundred thousand names."""


def with_given_names(folder: Path, record: RunRecord, places: Places) -> RunRecord:
    """Write the names into an unfinished capture, and return its record with that file."""
    if record.recording is None:
        return record
    if places not in _encoded:
        names = [
            GivenName(name, address.module, address.value, address.relative, address.size or 0)
            for name, address in places.fixed_names()
        ]
        _encoded[places] = gzip.compress(msgspec.json.encode(names), 3, mtime=0) if names else b""
    if not _encoded[places]:
        return record
    path = member(folder, GIVEN_NAMES)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(_encoded[places])
    return replace(record, files=record.files | {GIVEN_NAMES: digests.digest(path)})
