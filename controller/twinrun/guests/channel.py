"""A channel carries whole messages to and from one fresh runner."""

from typing import Any

import msgspec

from twinrun.errors import GuestError
from twinrun.guests.link import open_link
from twinrun.guests.registry import Guest
from twinrun.runner import wire
from twinrun.runner.record import RunRecord

SILENCE = 60.0
"""The runner speaks every second, so a guest that says nothing for this long is frozen."""
_STARTUP_SECONDS = 180.0
_MOST_BYTES_BEFORE_GREETING = 1 << 20


class _Taken(msgspec.Struct):
    lease: dict[str, Any]


class _Reply(msgspec.Struct):
    """The shape of what a runner sends. It is checked on arrival, so that a later failure is not blamed on the guest."""

    refused: tuple[str, str] = ("", "")
    need: tuple[str, ...] = ()
    file: str = ""
    taken: _Taken | None = None
    record: RunRecord | None = None


class Channel:
    """Starts a runner on a guest, and turns the bytes of its link into messages."""

    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        self._link = open_link(guest)
        self._buffer = bytearray()
        try:
            self._skip_past_greeting()
        except BaseException:
            self.close()
            raise

    def _skip_past_greeting(self) -> None:
        """Wait for the runner's greeting, and drop it with whatever was printed before it."""
        while (at := self._buffer.find(wire.GREETING)) < 0:
            if len(self._buffer) > _MOST_BYTES_BEFORE_GREETING:
                raise garbled(self._guest, "no greeting")
            self._buffer += self._link.read(_STARTUP_SECONDS)
        del self._buffer[: at + len(wire.GREETING)]

    def send(self, message: wire.Message, payload: bytes) -> None:
        self._link.write(wire.encode(message, payload), SILENCE)

    def receive(self) -> tuple[wire.Message, bytes]:
        """Return the next message and its payload. A heartbeat is an empty message."""
        try:
            message, payload = wire.decode(self._read)
            msgspec.convert(message, _Reply)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise garbled(self._guest, error) from None
        return message, payload

    def close(self) -> None:
        self._link.close()

    def _read(self, size: int) -> bytes:
        while len(self._buffer) < size:
            self._buffer += self._link.read(SILENCE)
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data


def garbled(guest: Guest, cause: object) -> GuestError:
    """Return the error for a guest that sent something outside the protocol."""
    return GuestError(
        f"{guest.name} sent what no runner would: {cause}.", f"Run `twinrun guest setup {guest.name}`."
    )
