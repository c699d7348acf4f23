"""Whole messages to and from one fresh runner."""

from twinrun.errors import GuestError
from twinrun.guests.connect import open_link
from twinrun.guests.registry import Guest
from twinrun.runner import wire

SILENCE = 60.0
"""The runner speaks every second, so a guest that says nothing for this long is frozen."""
_STARTUP = 180.0
_NOISE = 1 << 20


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
            return wire.decode(self._read)
        except (ValueError, RecursionError) as error:
            raise garbled(self._guest, error) from None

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
