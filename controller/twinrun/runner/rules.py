"""The rules of a pin, as the agent gets them."""

from typing import TypedDict


class Queue(TypedDict):
    key: str
    repeat: bool
    values: list[str]
    """Each as the hexadecimal of its little-endian bytes."""


class Rule(TypedDict):
    caller: int | None
    by: str | None
    any_key: bool
    """Whether a key without a queue counts as having run out, rather than being left alone."""
    salt: int | None
    """Set in a sweep, where values are derived rather than queued."""
    queues: list[Queue]
