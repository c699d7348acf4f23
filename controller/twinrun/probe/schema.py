"""The top-level keys of a probe. The keys below each of them are with their subject, such as hooks/schema.py."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from twinrun import numbers
from twinrun.numbers import Integer
from twinrun.probe.generator_schema import GeneratorKeys
from twinrun.probe.hook_schema import HookSpec
from twinrun.probe.inputs import InputSpec
from twinrun.probe.keys import Name, Paths, PathText, Text, listed
from twinrun.probe.layout_schema import LayoutKeys
from twinrun.probe.place_schema import PlaceSpec
from twinrun.probe.prediction_schema import PredictionKeys
from twinrun.probe.step_schema import AnyStep, Seconds
from twinrun.probe.sweep_schema import SweepKeys
from twinrun.yamlfile import MisplacedError, Model

MAX_HOOKS = 500


def _sha256(text: str) -> str:
    if len(text) != 64 or set(text.lower()).difference("0123456789abcdef"):
        raise ValueError("a SHA-256 has 64 hexadecimal digits")
    return text.lower()


def _address(text: object) -> int:
    found = 0 if text == "0" else numbers.address(str(text))
    if found is None:
        raise ValueError(f"{text!r} is not an address, such as 0x00400000")
    return found


class TargetSpec(Model):
    """What is known of one binary."""

    binary: PathText | None = None
    """Its path on the guest, if it is not the command's program."""
    sha256: Annotated[str, AfterValidator(_sha256)] | None = None
    module: Text | None = None
    """The module that addresses lie in, if it is not the program itself."""
    base: Annotated[int, BeforeValidator(_address)] | None = None
    """Where the disassembler put that module, if not where it is linked."""
    addresses: dict[str, PlaceSpec] = Field(default_factory=dict)
    address_files: Paths = ()

    @classmethod
    def shorthand(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(data.get("addresses"), str | list):
            raise MisplacedError(
                "addresses", "`addresses` takes names and places; files go under `address_files`"
            )
        return data


class WorkloadSpec(Model):
    """The command to run, its input files, the steps that drive it, and the outputs to compare."""

    command: Annotated[tuple[Annotated[str, Field(pattern=r"^[^\x00]*$")], ...], Field(min_length=1)]
    """The program and its arguments. No shell reads them."""
    inputs: Annotated[tuple[InputSpec, ...], BeforeValidator(listed)] = ()
    outputs: Annotated[Paths, Field(min_length=1)] = ("stdout",)
    """`stdout`, `stderr`, or paths and globs from the working directory."""
    steps: tuple[AnyStep, ...] = ()
    """Unless the last is `stop`, twinrun then waits for the program to exit."""
    timeout: Seconds = 60
    """Seconds for each step."""
    exit_code: Integer = 0
    """Any other makes a run inconclusive."""
    directory: PathText | None = None
    """A folder on the guest to run in, such as the game's installation. By default a fresh one."""
    env: dict[Annotated[str, Field(pattern=r"^[^=]+$")], str] = Field(default_factory=dict)
    user: Text | None = None
    """Whom to run as when the runner is root."""
    attach: Text | None = None
    """The name of the process to hook, when the command is only its launcher."""
    fixed_addresses: bool = False
    """Turns the randomisation of addresses off, on Linux, in every arm."""
    terminal: bool = False
    """Runs the program on a terminal of 80 columns and 24 rows. What it shows there is `stdout`."""
    protect: Paths = ()
    """Files that the program changes, to be restored after the run."""
    watch: Paths = ()
    """Files, folders or globs on the guest that belong to the fingerprint, such as the game's data."""


class ProbeSpec(PredictionKeys, SweepKeys, GeneratorKeys, LayoutKeys, WorkloadSpec):
    """A program and its workload, the hooks to put in it, and what its runs are predicted to show."""

    description: str = ""
    target: TargetSpec = TargetSpec.model_construct()
    hooks: Annotated[dict[Name, HookSpec], Field(max_length=MAX_HOOKS)] = Field(default_factory=dict)
    control: WorkloadSpec | None = None
    """A second workload, which agrees with itself. Keys that it leaves out are the first one's."""
