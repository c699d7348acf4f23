"""The rules of a pin, as the agent gets them."""

from typing import NotRequired, TypedDict


class Queue(TypedDict):
    key: str
    repeat: bool
    values: list[str]
    """Each as the hexadecimal of its little-endian bytes."""
    process: NotRequired[str]
    """The only process that takes these values. Without it, all processes share them in the order of their calls."""


class Clock(TypedDict):
    """Makes a constant run on, by `tick` and then ever faster, once it has been read `hold` times."""

    hold: int
    tick: int


class Rule(TypedDict):
    caller: int | None
    by: str | None
    any_key: bool
    """Whether a key without a queue counts as having run out, rather than being left alone."""
    salt: int | None
    """Set in a sweep and by `seed`, where values are derived rather than queued."""
    queues: list[Queue]
    clock: NotRequired[Clock]
    optional: NotRequired[bool]
    """Whether a run may do without the calls that it pins."""
