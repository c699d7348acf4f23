"""The input files of a workload: their keys, and where each file is laid on the guest."""

import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import Field

from twinrun.probe.keys import PathText
from twinrun.runner import digests
from twinrun.runner.job import Input
from twinrun.yamlfile import Key, Model

if TYPE_CHECKING:
    from twinrun.probe.load import Probe


class InputSpec(Model):
    """A file or folder to lay in the working directory. Plain text is short for `from`."""

    source: PathText = Field(alias="from")
    """Its path, counted from the file that names it."""
    to: PathText | None = None

    @classmethod
    def shorthand(cls, data: Any) -> Any:
        return {"from": data} if isinstance(data, str) else data


class ResolvedInputs(NamedTuple):
    laid: list[Input]
    """Each file as the runner is told of it."""
    blobs: dict[str, Path]
    """Where the controller has each file, by its SHA-256."""
    absent: list[str]
    """Where each input that this machine lacks would have been laid."""


def resolve_inputs(
    probe: "Probe", specs: Sequence[InputSpec], parent: Key, *, may_be_absent: bool = False
) -> ResolvedInputs:
    """Find and hash every file of the inputs. `parent` is the key of the workload that lists them."""
    laid: dict[str, Input] = {}
    blobs: dict[str, Path] = {}
    absent: list[str] = []
    for number, spec in enumerate(specs):
        key = (*parent, "inputs", number)
        source = probe.file((*key, "from"), spec.source)
        if may_be_absent and not source.exists():
            absent.append(_destination(spec, source))
            continue
        if not source.exists():
            raise probe.error(
                key, f"the input {source} does not exist.", "Put it there, or correct its path."
            )
        destination = _destination(spec, source)
        for file in _files_in(source):
            path = str(PurePosixPath(destination, file.relative_to(source).as_posix()))
            sha256 = digests.current(file) if file.is_file() else None
            if sha256 is None:
                raise probe.error(
                    key, f"the input {file} cannot be read.", "Check that it is a file, and yours."
                )
            if path in laid:
                raise probe.error(key, f"two inputs would be laid at {path}.", "Give one a `to` of its own.")
            blobs[sha256] = file
            laid[path] = {"path": path, "sha256": sha256, "executable": os.access(file, os.X_OK)}
    return ResolvedInputs(list(laid.values()), blobs, absent)


def _destination(spec: InputSpec, source: Path) -> str:
    """Return where an input is laid, counted from the working directory.

    Without `to`, an input below the probe's folder keeps its path, and any other keeps only its name.
    """
    if spec.to:
        to = spec.to.replace("\\", "/")
        return to + source.name if to.endswith("/") and not source.is_dir() else to
    written = PurePosixPath(spec.source.replace("\\", "/"))
    is_elsewhere = Path(written).anchor or ".." in written.parts or "~" in written.parts
    return source.resolve().name if is_elsewhere else str(written)


def _files_in(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    return sorted(path for path in source.rglob("*") if not path.is_dir())
