"""What a runner is asked to do, as plain JSON that it shares with the controller."""

from typing import Any, Literal, NotRequired, TypedDict

from twinrun.runner.rules import Rule

Arm = Literal["bare", "log", "pin"]
Place = dict[str, Any]
"""Where something is, ready for the agent to find. The kinds are in agent/types.d.ts."""
Expr = dict[str, Any]
"""How to reach a value from a hook. The operators are in agent/types.d.ts."""

ROW_HEADER = 24
"""How many bytes come before the fields of an event's row: seq, thread, flags, link."""
NOWHERE = -1
NOTES = "notes.jsonl"
FUNCTIONS = "functions.jsonl.gz"
"""The file, beside the notes, that has the functions of the run's modules."""
PRIVATE = "private"
"""A capture's folder for what may be unsafe to commit. Git is told to ignore it."""
STREAMS = ("stdout", "stderr")
ATTACHED_LATE = "The hooks were attached to a running process, so they missed whatever it did before."
NOT_INSTRUMENTED = "Frida could not instrument"
"""How the ending of a run begins when one of its programs did not get the agent."""
TERMINAL_COLUMNS, TERMINAL_ROWS = 80, 24


class Field(TypedDict):
    """One thing that a hook records, and how to reach it."""

    name: str
    kind: Literal["value", "bytes", "string", "hash", "walk"]
    type: str
    size: int
    """A value's width, 0 for a pointer. A hash's length. For the other kinds, the most bytes to keep."""
    expr: Expr
    length: Expr | None
    walk: NotRequired[dict[str, Any]]
    latest: NotRequired[int]
    """The slot in which its last value is kept for other hooks to use."""
    untyped: NotRequired[bool]
    """Set where the probe gave no type. The value has 32 bits, and its column keeps the whole register."""
    ring: int | None
    """Holds the bytes of a field that is not a value. Its column has the offset at which they end."""


class Phase(TypedDict):
    """What a hook records at a call's entry or at its exit, and the ring that takes those rows."""

    ring: int
    fields: list[Field]


class Pin(TypedDict):
    """The field whose value a hook replaces, and the rules that choose the new one."""

    field: str
    rules: list[Rule]
    """There are none in the log arm."""


class Hook(TypedDict):
    """A place in the program, with all that is recorded and pinned there."""

    name: str
    at: int
    """An index into the job's places, or `NOWHERE` for a hook whose events the script records."""
    convention: str
    optional: bool
    entry: Phase
    exit: Phase | None
    pin: Pin | None
    within: NotRequired[str]
    only: NotRequired[list[list[Field]]]
    """Pairs that must be equal at entry for a call to be recorded."""
    call: NotRequired[dict[str, Any]]
    watchpoint: NotRequired[dict[str, Any]]
    callers: NotRequired[int]
    """How many callers its fields name, if that is more than one."""
    from_script: NotRequired[bool]


class Script(TypedDict):
    """The user's own Frida script."""

    name: str
    source: str


class Ring(TypedDict):
    """A buffer in the shared memory, and the capture's file that it empties into."""

    file: str
    unit: int
    """The size of a row, or 1 for a ring of bytes."""


class Trace(TypedDict):
    """Asks for every block and call of the program's own code to be recorded."""

    within: str | None
    """The hook outside whose calls nothing is recorded."""
    tick: str | None
    modules: list[str]
    """The libraries of the system that count as the program's own."""


class Instrument(TypedDict):
    """All that the agent puts into a program."""

    places: list[Place]
    hooks: list[Hook]
    latest: int
    """How many fields have a `latest` slot."""
    rings: list[Ring]
    """The first holds the agent's notes."""
    script: NotRequired[Script]
    trace: NotRequired[Trace]


class Input(TypedDict):
    """A file that is laid in the working directory, from the blob with this digest."""

    path: str
    sha256: str
    executable: bool


class Step(TypedDict):
    """One step of a workload. `do` names a function of runner/steps/, which takes `settings` as keywords."""

    do: str
    label: str
    timeout: float
    settings: dict[str, Any]
    attach_timeout: NotRequired[float]
    """On the first step: how long to wait, before it, for the process to attach to."""
    ends_recording: NotRequired[bool]
    """On a `wait_hook`: the call that it waits for is the last one to be recorded."""


class EventsOutput(TypedDict):
    """The events that are an output. Only the controller reads this."""

    hooks: list[str]
    mask: dict[str, list[list[int]]]
    """The first and the last offset of each masked range of their walks, by its place."""
    layouts: str | None
    """If they have walks, a digest of the layouts, under which the same bytes could give another result."""


class LeaveOutRule(TypedDict):
    """The lines or leaves of some outputs that are not compared. Only the controller reads this."""

    file: str
    lines: list[str]
    leaves: list[str]


class Workload(TypedDict):
    """The program, its files and its steps, which are the same in every arm."""

    command: list[str]
    directory: str | None
    env: dict[str, str]
    user: str | None
    attach: str | None
    fixed_addresses: bool
    terminal: NotRequired[bool]
    """Left out unless it is true, so that it is no part of other probes' fingerprints."""
    inputs: list[Input]
    outputs: list[str]
    events: NotRequired[EventsOutput]
    leave_out: NotRequired[list[LeaveOutRule]]
    """These two are absent unless the probe has them. Runs that differ in them have no results in common."""
    protect: list[str]
    watch: list[str]
    steps: list[Step]
    exit_code: int
    binary: str | None
    sha256: str | None


CYCLE_SECONDS = 5
"""How many seconds the twins of one round are spread over."""


class Job(TypedDict):
    """One run. A bare one has no instrument and no agent."""

    id: str
    workload: Workload
    instrument: Instrument | None
    agent: str | None
    """The digest of the blob that holds the agent."""
    blobs: list[str]
    not_before: float
    """The earliest time at which the run may start, by the guest's clock."""
    second: NotRequired[int]
    """The run starts in a second of the guest's clock that leaves this remainder when divided by `CYCLE_SECONDS`."""


class Digest(TypedDict):
    sha256: str
    size: int


class RefusedError(Exception):
    """The job is wrong for this guest. Its arguments are the cause and the fix."""


class RunFailedError(Exception):
    """The run cannot go on. It still leaves a capture, which says this."""


class CancelledError(Exception):
    """The controller no longer wants the run."""
