"""Whole messages to and from one fresh runner."""

from typing import Any

import msgspec

from twinrun.errors import GuestError
from twinrun.guests.connect import open_link
from twinrun.guests.registry import Guest
from twinrun.runner import wire
from twinrun.runner.job import Digest

SILENCE = 60.0
"""The runner speaks every second, so a guest that says nothing for this long is frozen."""
_STARTUP = 180.0
_NOISE = 1 << 20


class _Record(msgspec.Struct):
    files: dict[str, Digest]
    files_before: dict[str, str | None]


class _Taken(msgspec.Struct):
    lease: dict[str, Any]


class _Reply(msgspec.Struct):
    """The shape of what a runner sends. It is checked on arrival, so that a later failure is not blamed on the guest."""

    refused: tuple[str, str] = ("", "")
    need: tuple[str, ...] = ()
    file: str = ""
    taken: _Taken | None = None
    record: _Record | None = None


class Channel:
    def __init__(self, guest: Guest) -> None:
        self._guest, self._link, self._buffer = guest, open_link(guest), bytearray()
        try:
            while (at := self._buffer.find(wire.GREETING)) < 0:
                if len(self._buffer) > _NOISE:
                    raise garbled(guest, "no greeting")
                self._buffer += self._link.read(_STARTUP)
        except BaseException:
            self.close()
            raise
        del self._buffer[: at + len(wire.GREETING)]

    def send(self, message: wire.Message, payload: bytes) -> None:
        self._link.write(wire.encode(message, payload), SILENCE)

    def receive(self) -> tuple[wire.Message, bytes]:
        """A heartbeat is an empty message."""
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
    return GuestError(
        f"{guest.name} sent what no runner would: {cause}.", f"Run `twinrun guest setup {guest.name}`."
    )
