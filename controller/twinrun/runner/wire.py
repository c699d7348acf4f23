"""Messages between controller and runner: a JSON object and a payload of bytes, each after its length."""

import json
import struct
from collections.abc import Callable
from typing import Any

Message = dict[str, Any]

GREETING = b"\0twinrun runner\0"
"""Starts the runner's output. A login script may have printed anything before it."""
CHUNK = 1 << 20
MAX_PART = 256 << 20
_LENGTHS = struct.Struct("<II")


def encode(message: Message, payload: bytes = b"") -> bytes:
    text = json.dumps(message).encode()
    return _LENGTHS.pack(len(text), len(payload)) + text + payload


def decode(read: Callable[[int], bytes]) -> tuple[Message, bytes]:
    """Return the next message and its payload. Raise EOFError if the stream ends, and ValueError if it has none."""

    def exactly(size: int) -> bytes:
        if size > MAX_PART:
            raise ValueError(f"a message of {size} bytes")
        data = read(size)
        if len(data) < size:
            raise EOFError
        return data

    text_size, payload_size = _LENGTHS.unpack(exactly(_LENGTHS.size))
    message = json.loads(exactly(text_size))
    if not isinstance(message, dict):
        raise ValueError("a message that is not an object")
    return message, exactly(payload_size)
