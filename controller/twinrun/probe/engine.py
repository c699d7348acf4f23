"""The keys of a probe that describe the user's engine, which `match` runs."""

from pathlib import PurePosixPath, PureWindowsPath
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from twinrun.numbers import Integer
from twinrun.probe.inputs import InputSpec
from twinrun.probe.keys import DeclaredName, NonEmptyText, Paths, PathText, listed
from twinrun.probe.steps.schema import Seconds
from twinrun.runner.job import STREAMS
from twinrun.yamlfile import Model


def leaves_the_folder(path: str) -> bool:
    """Return whether a path names a place outside the working directory, on Linux or on Windows."""
    written = PureWindowsPath(path)
    return bool(written.anchor) or ".." in written.parts or path.startswith(("~", "%"))


def _inside(path: str) -> str:
    if leaves_the_folder(path):
        raise ValueError(f"{path} is outside the engine's folder: write a path that counts from that folder")
    # One file has one name, or an old copy among the inputs would not be known again. `./stdout` is not the stream.
    plain = PurePosixPath(path.replace("\\", "/")).as_posix()
    return f"./{plain}" if plain in STREAMS and plain != path else plain


_Word = Annotated[str, Field(pattern=r"^[^\x00]*$")]
_Callers = Annotated[tuple[NonEmptyText, ...], BeforeValidator(listed)]
_EnginePath = Annotated[PathText, AfterValidator(_inside)]


class EngineSpec(Model):
    """Your reimplementation of the program. `match` runs it on this machine, in a fresh folder for each sample."""

    command: Annotated[tuple[_Word, ...], Field(min_length=1)]
    """The engine and its arguments, in which `${original.seeds}` and its like are filled in. No shell reads them."""
    inputs: Annotated[tuple[InputSpec, ...], BeforeValidator(listed)] = ()
    """Files to lay in its folder, over the probe's own inputs."""
    env: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], _Word] = Field(default_factory=dict)
    timeout: Seconds | None = None
    """Seconds for one run. By default the probe's."""
    exit_code: Integer | None = None
    """By default both 0 and the probe's are accepted."""
    outputs: dict[PathText, _EnginePath] = Field(default_factory=dict)
    """For an output of the original, the name under which the engine writes it. By default that is the same."""
    without: Paths = ()
    """Outputs of the original that the engine does not write yet. They are not compared."""
    seeds: Annotated[tuple[DeclaredName, ...], BeforeValidator(listed)] = ()
    """The hooks whose seeds make `${original.seeds}`. By default those with a pin, or else with a field `seed`."""
    template: PathText | None = None
    """A template over the JSON export. `${original.template}` is the path of the file that is made from it."""
    trace: _EnginePath | None = None
    """The file in which the engine lists its events, as JSON Lines."""
    hooks: Annotated[tuple[DeclaredName, ...], BeforeValidator(listed)] = ()
    """The hooks to compare the trace with. By default those that it has."""
    sites: dict[NonEmptyText, _Callers] = Field(default_factory=dict)
    """For a `site` of the trace, the original's callers that it stands for. Others are learned."""
    start: PathText | None = Field(None, alias="from")
    """The input that the outputs are a later state of, for the score. It is named as it is laid."""
    copied: Annotated[tuple[Annotated[str, Field(pattern="^/")], ...], BeforeValidator(listed)] = ()
    """Leaves that the engine copies from the recording. The score counts them apart."""
