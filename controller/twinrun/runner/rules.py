"""The rules of a pin, as the agent gets them."""

from typing import NotRequired, TypedDict


class Queue(TypedDict):
    """The values that a rule hands out, in order, to the calls that have one key."""

    key: str
    repeat: bool
    values: list[str]
    """Each is the hexadecimal of its little-endian bytes."""
    process: NotRequired[str]
    """The only process that takes these values. Without it, all processes share them in the order of their calls."""


class Clock(TypedDict):
    """Makes a constant run on, by `tick` and then ever faster, once it has been read `hold` times."""

    hold: int
    tick: int


class Bounds(TypedDict):
    """The lowest and highest value to derive, each as the hexadecimal of a 64-bit integer or of a double's bits."""

    low: str
    high: str


class Rule(TypedDict):
    """Says which of a hook's calls are pinned, and where their values come from."""

    caller: int | None
    """The place that a call must return to, as an index into the job's places."""
    by: str | None
    """The field whose value is a call's key."""
    any_key: bool
    """Whether a key without a queue counts as having run out, rather than being left alone."""
    salt: int | None
    """Set in a sweep and by `seed`, where values are derived rather than queued."""
    queues: list[Queue]
    range: NotRequired[Bounds]
    range_on_windows: NotRequired[Bounds]
    """Takes the place of `range` there."""
    whole_register: NotRequired[bool]
    """Whether the values fill the whole register of a field with no type."""
    clock: NotRequired[Clock]
    optional: NotRequired[bool]
    """Whether a run may do without the calls that it pins."""
