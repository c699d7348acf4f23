"""Works out what a capture says about the probe that made it."""

import hashlib
import json
import subprocess
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from twinrun.captures.request import PredictionsOnRecord, ProbeOnRecord
from twinrun.predictions.on_record import declarations
from twinrun.probe.load import Probe

_GIT_SECONDS = 10
_described: WeakKeyDictionary[Probe, ProbeOnRecord] = WeakKeyDictionary()
"""Kept for as long as each loaded probe is, so that git is asked once however many runs it has."""


class _GitState(NamedTuple):
    """Where a probe stands in its repository. Both are None if it lies in none."""

    commit: str | None
    modified: bool | None
    """Whether the probe, or an include that states predictions, is other than the commit has it."""


def describe(probe: Probe) -> ProbeOnRecord:
    """Return what a capture must say of its probe, so that it can be read without the probe."""
    if probe not in _described:
        declares = declarations(probe.spec, probe.withheld)
        predictions = _predictions_on_record(probe, declares)
        _described[probe] = ProbeOnRecord(probe.path.name, probe.sources[probe.path], declares, predictions)
    return _described[probe]


def _predictions_on_record(probe: Probe, declares: dict[str, Any]) -> PredictionsOnRecord | None:
    """Return the proof that the predictions were written before the run, or None if the probe has none."""
    outcome_set = declares["sweep"] if probe.spec.sweep.declared else None
    if not probe.spec.predictions and not outcome_set:
        return None
    stated = json.dumps([declares.get("predictions"), outcome_set], sort_keys=True)
    git = _git_state(probe)
    return PredictionsOnRecord(hashlib.sha256(stated.encode()).hexdigest(), git.commit, git.modified)


def _git_state(probe: Probe) -> _GitState:
    folder = probe.path.resolve().parent
    commit = _git(folder, "rev-parse", "--verify", "HEAD")
    if not commit:
        return _GitState(None, None)
    files = {probe.path.resolve()}
    for key, line in probe.document.lines.items():
        if key and key[0] in ("predictions", "sweep"):
            files.add(Path(line.rpartition(":")[0]).resolve())  # A line is written FILE:NUMBER.
    changes = _git(folder, "status", "--porcelain", "--ignored", "--untracked-files=all", "--", *files)
    return _GitState(commit, changes != "")


def _git(folder: Path, *arguments: str | Path) -> str | None:
    """Return what a git command prints, or None if it fails."""
    command = ["git", "--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").strip()
