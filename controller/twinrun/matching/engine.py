"""Runs the engine on one sample, in a fresh folder, and finds what it wrote."""

import errno
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from twinrun.captures.capture import Capture
from twinrun.captures.left_out import kept_outputs
from twinrun.errors import suggest
from twinrun.matching.processes import EngineProcesses, failure_of
from twinrun.matching.samples import OriginalSample
from twinrun.matching.stored import ProbeRuns
from twinrun.matching.told import Telling, filled
from twinrun.probe.engine import EngineSpec, leaves_the_folder
from twinrun.probe.inputs import resolve_inputs
from twinrun.runner.files import patterns
from twinrun.runner.files.own_folder import LAID_AT
from twinrun.runner.job import STREAMS

_LAST_WORDS_BYTES = 600


@dataclass(frozen=True)
class EngineRun:
    """One run of the engine. Its files last only until it has been compared."""

    command: list[str]
    work: Path
    """The folder that it ran in."""
    failure: str | None
    """How it crashed, hung or ended wrongly, as words that follow "the engine"."""
    timed_out: bool
    outputs: dict[str, Path]
    """The files that it wrote, by the names of the original's outputs."""
    trace: Path | None
    last_words: str
    """The end of its standard error."""


@dataclass(frozen=True)
class _Laid:
    source: Path
    executable: bool


class Engine:
    """The user's engine, ready to be run on any sample."""

    def __init__(self, runs: ProbeRuns, spec: EngineSpec, telling: Telling) -> None:
        self.spec, self._probe, self._telling = spec, runs.probe, telling
        workload = runs.probe.spec
        self.processes = EngineProcesses(spec.timeout or workload.timeout)
        self._accepted = [0, workload.exit_code] if spec.exit_code is None else [spec.exit_code]
        self._patterns = [
            text
            for text in runs.plan.workload["outputs"]
            if text not in STREAMS and not leaves_the_folder(text)
        ]
        self._environment = dict(os.environ)
        own = resolve_inputs(runs.probe, spec.inputs, ("engine",))
        for file in own.laid:
            if leaves_the_folder(file["path"]):
                cause = f"{file['path']} is outside the engine's folder."
                raise runs.probe.error(
                    ("engine", "inputs"), cause, "Give it a `to` that counts from that folder."
                )
        self.inputs = {
            _within(file["path"]): _Laid(inputs.blobs[file["sha256"]], file["executable"])
            for inputs in (runs.inputs, own)
            for file in inputs.laid
        }
        """The files to lay, by their paths in the engine's folder."""
        self.inputs_of_original = [_within(file["path"]) for file in runs.inputs.laid]

    def require_something_to_compare(self, captures: Sequence[Capture]) -> None:
        """Raise an error if the engine's keys name an output that the original does not have, or leave it none."""
        known = list(dict.fromkeys(name for capture in captures for name in capture.outputs))
        for key, names in (("outputs", self.spec.outputs), ("without", self.spec.without)):
            for name in names:
                if name not in known:
                    cause = f"the original has no output {name!r}."
                    raise self._probe.error(("engine", key), cause, suggest(name, known))
        for capture in captures:
            emptied = [name for name, kept in kept_outputs(capture).items() if kept.left_out.is_everything]
            if not self.spec.trace and not any(
                capture.outputs[name]["size"] and name not in emptied
                for name in self.compared_outputs(capture)
            ):
                raise self._probe.error(
                    ("engine",),
                    f"{capture.folder.name} leaves the engine nothing to write, so any engine would match.",
                    "Give the engine a `trace`, or take an output out of `without`.",
                )

    def compared_outputs(self, capture: Capture) -> list[str]:
        return [name for name in capture.outputs if name not in self.spec.without]

    def run(self, sample: OriginalSample, folder: Path) -> EngineRun:
        """Run the engine in `work` below an empty folder, which also gets its streams and the files that it is told of."""
        work = folder / "work"
        work.mkdir()
        self._lay(work)
        values = self._telling.values(sample.capture, sample.seeds, folder)
        command = [filled(word, values) for word in self.spec.command]
        own_env = {name: filled(text, values) for name, text in self.spec.env.items()}
        env = self._environment | {"PWD": str(work)} | own_env
        try:
            ending = self.processes.run(command, self._executable(command[0], work, env), work, env, folder)
        except OSError as error:
            fix = "Check that it is built for this machine, and that it runs here by hand."
            if error.errno == errno.E2BIG:
                fix = "Give it the seeds in a file, through ${original.json} or a template."
            cause = f"the engine cannot be started: {error.strerror}."
            raise self._probe.error(("engine", "command"), cause, fix) from None
        return EngineRun(
            command,
            work,
            failure_of(ending, self._accepted),
            ending.timed_out,
            self._outputs(sample.capture, work),
            self._written(self.spec.trace, work) if self.spec.trace else None,
            _last_words(folder / "stderr"),
        )

    def _lay(self, work: Path) -> None:
        """Copy the inputs. A link would let the engine change the user's own files."""
        for name, laid in self.inputs.items():
            path = work / name
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(laid.source, path)
                if laid.executable:
                    path.chmod(0o755)
            except (FileExistsError, IsADirectoryError, NotADirectoryError):
                cause = f"{name} cannot be laid, since one input is a file where another is a folder."
                raise self._probe.error(("engine", "inputs"), cause, "Give it another `to`.") from None
            os.utime(path, (LAID_AT, LAID_AT))

    def _executable(self, name: str, work: Path, env: dict[str, str]) -> str:
        """Find the engine on the PATH if it has a bare name, or else from its folder."""
        on_path = shutil.which(name, path=env.get("PATH")) if Path(name).name == name else None
        here = work / Path(name).expanduser()
        found = on_path or shutil.which(here) or shutil.which(f"{here}.exe")
        if not found:
            raise self._probe.error(
                ("engine", "command"),
                f"{name!r} is not on the PATH, nor an executable file among the inputs.",
                "The engine runs in a fresh folder: list it under `engine.inputs`, or give its whole path.",
            )
        return str(Path(found).absolute())

    def _outputs(self, capture: Capture, work: Path) -> dict[str, Path]:
        """Find the engine's file for each output of the original, and any more that the probe's patterns name."""
        own_names = {name: self.spec.outputs.get(name) or _default_name(name) for name in capture.outputs}
        accounted_for = {*own_names.values(), *capture.outputs, self.spec.trace}
        for text in self._patterns:
            if text in capture.outputs:
                continue
            pattern = patterns.resolve(text, work)
            for path in patterns.matches(pattern, ()):
                name = pattern.spell(path).relative_to(work).as_posix()
                if name not in accounted_for:
                    own_names[name] = name
        found = {name: self._written(own, work) for name, own in own_names.items()}
        return {name: path for name, path in found.items() if path and name not in self.spec.without}

    def _written(self, name: str, work: Path) -> Path | None:
        """Return a stream or a file, unless the engine did not write it. An input that it left alone is no output."""
        path = work.parent / name if name in STREAMS else work / name
        if not path.is_file() or (name.removeprefix("./") in self.inputs and path.stat().st_mtime == LAID_AT):
            return None
        return path


def _within(path: str) -> str:
    """Return where an input is laid. One that a guest lays outside its working directory keeps only its name."""
    return PurePosixPath(path).name if leaves_the_folder(path) else path


def _default_name(output: str) -> str:
    """Return the path in the engine's folder that stands for an output, from what a capture calls it."""
    if output.startswith("files/") and output.removeprefix("files/") in STREAMS:
        return f"./{output.removeprefix('files/')}"
    return output.removeprefix("outside/")


def _last_words(stderr: Path) -> str:
    if not stderr.is_file():
        return ""
    with stderr.open("rb") as file:
        file.seek(max(stderr.stat().st_size - _LAST_WORDS_BYTES, 0))
        return file.read().decode(errors="replace").strip()
