"""What was asked of a run, as its manifest records it. All of this is known before the program starts."""

from typing import Any

from msgspec import Struct

from twinrun.runner.job import Arm, EventsOutput, Field, Hook, Input, Instrument, LeaveOutRule


class PredictionsOnRecord(Struct, frozen=True):
    """The proof that a probe's predictions were written before the run."""

    sha256: str
    """The digest of the predictions and the declared outcome set."""
    commit: str | None
    """The commit of the repository that holds the probe, if it lies in one."""
    modified: bool | None
    """Whether the files that state the predictions differed from that commit."""


class ProbeOnRecord(Struct, frozen=True, omit_defaults=True):
    """What a capture says about the probe that made it."""

    name: str
    sha256: str
    declares: dict[str, Any]
    """The probe's keys that matter only when the capture is read, such as `layouts`, as the probe wrote them."""
    predictions: PredictionsOnRecord | None = None


class PublicWorkload(Struct, frozen=True, kw_only=True):
    """The workload, without the environment's values or what the steps type, either of which may be a secret."""

    command: list[str]
    directory: str | None
    env: list[str]
    """The names of the variables that the probe sets."""
    user: str | None
    attach: str | None
    fixed_addresses: bool = False
    terminal: bool = False
    inputs: list[Input]
    outputs: list[str]
    """The files and streams. There may be none if `events` are an output."""
    events: EventsOutput | None = None
    leave_out: list[LeaveOutRule] = []
    protect: list[str]
    watch: list[str]
    steps: list[str]
    """The label of each step."""
    exit_code: int
    binary: str | None
    sha256: str | None


class PinOrigin(Struct, frozen=True, omit_defaults=True):
    """Where the values of a pinned run came from."""

    sources: dict[str, str]
    """For each pin, a capture's name or words such as "the probe"."""
    replays: str | None
    """The name of the logged run that every pin replays, if there is one."""
    sweep_seed: int | None
    series: str | None = None
    """A digest that the samples of one setting of a sweep share."""


class Request(Struct, frozen=True):
    """One run, as it was asked for."""

    id: str
    probe: ProbeOnRecord
    role: str
    """Which of the probe's workloads ran: `main` or `control`."""
    arm: Arm
    guest: str
    workload: PublicWorkload
    instrument: Instrument | None
    """The hooks and the pins' values, as the agent got them. A run without hooks has none."""
    pins: PinOrigin | None
    setup: str
    """A digest of all that was asked for and could change the result."""

    @property
    def pin_sources(self) -> dict[str, str]:
        """Where each pin's values came from. It is empty outside the pin arm."""
        return self.pins.sources if self.pins else {}


def fields_of(hook: Hook) -> list[Field]:
    """Return the fields that a hook records: those of its entry, and then those of its exit."""
    fields = []
    for phase in (hook["entry"], hook["exit"]):
        if phase:
            fields += phase["fields"]
    return fields
