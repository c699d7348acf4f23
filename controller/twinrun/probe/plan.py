"""A probe, resolved into what a runner needs."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

from twinrun.errors import suggest
from twinrun.probe.instrument import lay_out
from twinrun.probe.load import Probe
from twinrun.probe.pictures import picture_settings
from twinrun.probe.places import Places
from twinrun.probe.schema import WorkloadSpec
from twinrun.probe.step_schema import StepSpec, Stop, WaitExit, WaitHook, WaitPicture
from twinrun.runner import digests
from twinrun.runner.job import Input, Instrument, Step, Workload
from twinrun.yamlfile import Key

Role = Literal["main", "control"]


@dataclass(frozen=True)
class Plan:
    probe: Probe
    role: Role
    workload: Workload
    instrument: Instrument
    """As the log arm has it."""
    places: Places
    blobs: dict[str, Path]
    """The files that the guest needs, by their SHA-256."""
    pictures: dict[Path, str | None] = field(default_factory=dict)
    """The SHA-256 of each picture that a step waits for."""

    @property
    def has_pins(self) -> bool:
        return any(hook["pin"] for hook in self.instrument["hooks"])

    def changed_files(self) -> list[Path]:
        """The probe's files and inputs that are no longer as they were when it was planned."""
        known = self.probe.sources | {path: sha256 for sha256, path in self.blobs.items()} | self.pictures
        return [path for path, sha256 in known.items() if digests.current(path) != sha256]


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def make_plan(probe: Probe, role: Role = "main") -> Plan:
    spec, key = (probe.spec.control, ("control",)) if role == "control" else (probe.spec, ())
    assert spec
    blobs: dict[str, Path] = {}
    pictures: dict[Path, str | None] = {}
    places = Places(probe)
    workload: Workload = {
        "command": list(spec.command),
        "directory": spec.directory,
        "env": spec.env,
        "user": spec.user,
        "attach": spec.attach,
        "fixed_addresses": spec.fixed_addresses,
        "inputs": _inputs(probe, spec, key, blobs),
        "outputs": list(spec.outputs),
        "protect": list(spec.protect),
        "watch": list(spec.watch),
        "steps": _steps(probe, spec, key, pictures),
        "exit_code": spec.exit_code,
        "binary": probe.spec.target.binary,
        "sha256": probe.spec.target.sha256,
    }
    if spec.terminal:
        workload["terminal"] = True
    return Plan(probe, role, workload, lay_out(probe, places), places, blobs, pictures)


def _inputs(probe: Probe, spec: WorkloadSpec, parent: Key, blobs: dict[str, Path]) -> list[Input]:
    laid: dict[str, Input] = {}
    for number, each in enumerate(spec.inputs):
        key = (*parent, "inputs", number)
        source = probe.file((*key, "from"), each.source)
        if not source.exists():
            raise probe.error(
                key, f"the input {source} does not exist.", "Put it there, or correct its path."
            )
        written = PurePosixPath(each.source.replace("\\", "/"))
        below = written.parts and not (Path(written).anchor or {"..", "~"}.intersection(written.parts))
        to = (each.to or "").replace("\\", "/") or str(
            written if below or not written.parts else source.resolve().name
        )
        to += source.name if to.endswith("/") and source.is_file() else ""
        for file in sorted(source.rglob("*")) if source.is_dir() else [source]:
            if file.is_dir():
                continue
            path = str(PurePosixPath(to, file.relative_to(source).as_posix()))
            sha256 = digests.current(file) if file.is_file() else None
            if sha256 is None:
                raise probe.error(
                    key, f"the input {file} cannot be read.", "Check that it is a file, and yours."
                )
            if path in laid:
                raise probe.error(key, f"two inputs would be laid at {path}.", "Give one a `to` of its own.")
            blobs[sha256] = file
            laid[path] = {"path": path, "sha256": sha256, "executable": os.access(file, os.X_OK)}
    return list(laid.values())


def _steps(probe: Probe, spec: WorkloadSpec, parent: Key, pictures: dict[Path, str | None]) -> list[Step]:
    settings = {}
    written: list[StepSpec] = list(spec.steps)
    for number, step in enumerate(written):
        key = (*parent, "steps", number)
        if isinstance(step, WaitHook) and step.wait_hook not in probe.spec.hooks:
            raise probe.error(
                key, f"there is no hook {step.wait_hook!r}.", suggest(step.wait_hook, list(probe.spec.hooks))
            )
        if isinstance(step, WaitPicture):
            path = probe.file((*key, "wait_picture"), step.wait_picture)
            pictures[path] = digests.current(path) if path.is_file() else None
            try:
                settings[number + 1] = picture_settings(step, path)
            except ValueError as error:
                raise probe.error(
                    key, f"{error}.", "Take one with `twinrun screenshot --window TITLE`."
                ) from None
        if isinstance(step, Stop) and number + 1 < len(written):
            raise probe.error(key, "`stop` must be the last step.", "Move it to the end.")
    if not any(isinstance(step, Stop | WaitExit) for step in written):
        written.append(WaitExit())
    steps: list[Step] = [
        {
            "do": step.verb(),
            "label": f"step {number} ({step.label()})"
            if number <= len(spec.steps)
            else "waiting for the program to exit",
            "timeout": spec.timeout if step.timeout is None else step.timeout,
            "settings": settings.get(number) or step.settings(),
        }
        for number, step in enumerate(written, 1)
    ]
    if spec.attach:
        steps[0]["attach_timeout"] = spec.timeout
    if _stops_at_a_count(written):
        steps[-2]["ends_recording"] = True
    return steps


def _stops_at_a_count(steps: list[StepSpec]) -> bool:
    """Return whether the last two steps are a `wait_hook` that states its count, and `stop`."""
    match steps:
        case [*_, WaitHook() as wait, Stop()]:
            return "count" in wait.model_fields_set
    return False
