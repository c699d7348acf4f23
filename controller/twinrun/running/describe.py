"""What a capture says about the probe that made it."""

import hashlib
import json
import subprocess
from functools import lru_cache
from pathlib import Path
from typing import Any

from twinrun.captures.request import PredictionsOnRecord, ProbeOnRecord
from twinrun.predictions.on_record import declarations
from twinrun.probe.load import Probe

_GIT_SECONDS = 10


def describe(probe: Probe) -> ProbeOnRecord:
    """Return what a capture must say of its probe, so that it can be read without the probe."""
    declares = declarations(probe.spec, probe.withheld)
    predictions = _predictions_on_record(probe, declares)
    return ProbeOnRecord(probe.path.name, probe.sources[probe.path], declares, predictions)


def _predictions_on_record(probe: Probe, declares: dict[str, Any]) -> PredictionsOnRecord | None:
    outcome_set = declares["sweep"] if probe.spec.sweep.declared else None
    if not probe.spec.predictions and not outcome_set:
        return None
    stated = json.dumps([declares.get("predictions"), outcome_set], sort_keys=True)
    commit, modified = _in_git(probe)
    sha256 = hashlib.sha256(stated.encode()).hexdigest()
    return PredictionsOnRecord(sha256, commit, modified)


@lru_cache(maxsize=256)  # By identity, so git is asked once for each loading of a probe.
def _in_git(probe: Probe) -> tuple[str | None, bool | None]:
    """The commit, and whether the probe or an include that states predictions is other than it has them."""
    lines = (line for key, line in probe.document.lines.items() if key[:1] in (("predictions",), ("sweep",)))
    stating = {Path(line.rpartition(":")[0]) for line in lines}
    files = [path.resolve() for path in {probe.path, *stating}]
    folder = probe.path.resolve().parent
    if not (commit := _git(folder, "rev-parse", "--verify", "HEAD")):
        return None, None
    changes = _git(folder, "status", "--porcelain", "--ignored", "--untracked-files=all", "--", *files)
    return commit, changes != ""


def _git(folder: Path, *arguments: str | Path) -> str | None:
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
