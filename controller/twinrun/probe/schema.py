"""The top-level keys of a probe. The keys below each of them are with their subject, such as hooks/schema.py."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from twinrun.numbers import Integer
from twinrun.probe.engine import EngineSpec
from twinrun.probe.generators.schema import GeneratorKeys
from twinrun.probe.hooks.schema import HookSpec
from twinrun.probe.inputs import InputSpec
from twinrun.probe.keys import DeclaredName, NonEmptyText, Paths, PathText, listed
from twinrun.probe.outcomes.predictions import PredictionKeys
from twinrun.probe.outcomes.sweeps import SweepKeys
from twinrun.probe.outputs import DecodeSpec, EventsOutputSpec, LeaveOutSpec, Outputs
from twinrun.probe.places.schema import TargetSpec
from twinrun.probe.steps.schema import AnyStep, Seconds
from twinrun.probe.structures.layouts import LayoutKeys
from twinrun.yamlfile import Model

MAX_HOOKS = 500


class WorkloadSpec(Model):
    """The command to run, its input files, the steps that drive it, and the outputs to compare."""

    command: Annotated[tuple[Annotated[str, Field(pattern=r"^[^\x00]*$")], ...], Field(min_length=1)]
    """The program and its arguments. No shell reads them."""
    inputs: Annotated[tuple[InputSpec, ...], BeforeValidator(listed)] = ()
    outputs: Outputs = ("stdout",)
    """`stdout`, `stderr`, paths and globs from the working directory, `{screenshot: NAME}` or `{events: HOOKS}`."""
    leave_out: Annotated[tuple[LeaveOutSpec, ...], BeforeValidator(listed)] = ()
    """Lines or leaves of the outputs that are not compared."""
    decode: Annotated[tuple[DecodeSpec, ...], BeforeValidator(listed)] = ()
    """Commands that make outputs readable, for a format that twinrun does not know."""
    steps: tuple[AnyStep, ...] = ()
    """Unless the last is `stop`, twinrun then waits for the program to exit."""
    timeout: Seconds = 60
    """Seconds for each step."""
    exit_code: Integer = 0
    """Any other makes a run inconclusive."""
    directory: PathText | None = None
    """A folder on the guest to run in, such as the game's installation. By default a fresh one."""
    env: dict[Annotated[str, Field(pattern=r"^[^=]+$")], str] = Field(default_factory=dict)
    user: NonEmptyText | None = None
    """Whom to run as when the runner is root."""
    attach: NonEmptyText | None = None
    """The name of the process to hook, when the command is only its launcher."""
    fixed_addresses: bool = False
    """Turns the randomisation of addresses off, on Linux, in every arm."""
    terminal: bool = False
    """Runs the program on a terminal of 80 columns and 24 rows. What it shows there is `stdout`."""
    protect: Paths = ()
    """Files that the program changes, to be restored after the run."""
    watch: Paths = ()
    """Files, folders or globs on the guest that belong to the fingerprint, such as the game's data."""

    @property
    def has_bare_outputs(self) -> bool:
        """Whether a bare run has any of the outputs. It has no events."""
        return not all(isinstance(output, EventsOutputSpec) for output in self.outputs)


class ProbeSpec(PredictionKeys, SweepKeys, GeneratorKeys, LayoutKeys, WorkloadSpec):
    """A program and its workload, the hooks to put in it, and what its runs are predicted to show."""

    description: str = ""
    target: TargetSpec = TargetSpec.model_construct()
    hooks: Annotated[dict[DeclaredName, HookSpec], Field(max_length=MAX_HOOKS)] = Field(default_factory=dict)
    tick: DeclaredName | None = None
    """The hook whose calls are the program's ticks. Every event and divergence is then given by its tick too."""
    script: PathText | None = None
    """A Frida script of your own, which runs in the target in every arm but the bare one."""
    control: WorkloadSpec | None = None
    """A second workload, which agrees with itself. Keys that it leaves out are the first one's."""
    engine: EngineSpec | None = None

    @property
    def is_instrumented(self) -> bool:
        """Whether the log arm differs from the bare one."""
        return bool(self.hooks or self.script)
