"""Resets a guest with the user's own command, such as one that reverts a virtual machine to a snapshot.

A reset wipes the guest's memory of who holds it. So the controller holds the guest first, and renews the hold
all through the reset. That puts the hold back as soon as the guest answers again.
"""

import contextlib
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from twinrun.errors import GuestError, TwinrunError, UsageError
from twinrun.guests import holds, registry
from twinrun.guests.session import LeaseLostError, Session
from twinrun.progress import Progress, quiet
from twinrun.runner.leases import TERM, Seen

RESET_SECONDS = 900.0
"""How long the reset command may take to end, and the guest to answer again."""
NOTICE = 1.5
"""Those who wait hear of the holder every second, and must hear of the reset before it cuts them off."""
_RENEWAL_SECONDS = 1.0
_OUTPUT_BYTES_SHOWN = 500


def reset_guest(name: str, *, progress: Progress = quiet) -> None:
    """Wait until the guest is free or the user's own, and reset it."""
    with Session(registry.find(name)) as session:
        reset(session, progress)


def reset(session: Session, say: Progress) -> None:
    """Reset the session's guest. If the user holds it for manual work, that hold goes on afterwards."""
    require_reset(session)
    seen = holds.lease_of(session)
    if seen and holds.is_mine(session, seen):
        session.token = seen["lease"]["token"]
    with freshly_reset(session, "a reset", say):
        pass


def require_reset(session: Session) -> None:
    """Refuse a guest that has no reset command."""
    if not session.guest.reset:
        raise UsageError(
            f"The guest {session.guest.name} has no reset command.",
            f"Give it one as `reset` in {registry.path()}.",
        )


@contextlib.contextmanager
def freshly_reset(session: Session, purpose: str, say: Progress) -> Iterator[None]:
    """Reset the guest, and hold it from before the reset until the block ends.

    If the session acts under a hold already, that hold is used and is not released.
    """
    require_reset(session)
    needs_hold = session.token is None
    seen = holds.hold(session, purpose, None, say) if needs_hold else holds.lease_of(session)
    try:
        if not seen or seen["lease"]["token"] != session.token:
            raise LeaseLostError(f"The hold on {session.guest.name} has ended.", "Hold the guest again.")
        _Reset(session, seen).run(say)
        yield
    finally:
        if needs_hold:
            token, session.token = session.token, None
            with contextlib.suppress(TwinrunError):  # A hold that cannot be released will expire.
                session.ask({"op": "lease", "do": "release", "token": token})


@dataclass(frozen=True)
class _Reset:
    """One reset of a guest that the session holds."""

    session: Session
    held: Seen
    began: float = field(default_factory=time.monotonic)

    def run(self, say: Progress) -> None:
        """Warn those who wait, run the reset command, and return once the guest is back."""
        guest = self.session.guest
        self._renew_hold(resetting=True)
        say(f"resetting {guest.name}")
        time.sleep(NOTICE)
        with tempfile.TemporaryFile() as output:
            try:
                command = subprocess.Popen(
                    guest.reset, stdin=subprocess.DEVNULL, stdout=output, stderr=output
                )
            except OSError as error:
                self._renew_hold(resetting=False)
                raise UsageError(
                    f"Cannot start the reset command of {guest.name}: {error.strerror}.",
                    f"Correct it in {registry.path()}.",
                ) from None
            try:
                self._wait_until_back(command)
            finally:
                command.kill()
            if command.wait() != 0:
                output.seek(max(output.tell() - _OUTPUT_BYTES_SHOWN, 0))
                words = output.read().decode(errors="replace").strip()
                raise GuestError(
                    f"The reset command of {guest.name} exited with {command.returncode}. {words}".strip(),
                    "Try that command by hand.",
                )

    def _wait_until_back(self, command: "subprocess.Popen[bytes]") -> None:
        """Renew the hold every second, until the command has ended and a fresh runner has answered."""
        while time.monotonic() < self.began + RESET_SECONDS:
            with contextlib.suppress(subprocess.TimeoutExpired):
                command.wait(_RENEWAL_SECONDS)
            ended = command.returncode is not None
            if ended:
                self.session.close()  # Its runner is from before the reset.
            try:
                self._renew_hold(resetting=not ended)
            except LeaseLostError:
                raise
            except GuestError:
                if ended:  # Waiting for the command no longer slows the loop.
                    time.sleep(_RENEWAL_SECONDS)
                continue
            if ended:
                return
        raise GuestError(
            f"{self.session.guest.name} was not back {RESET_SECONDS:g} s after its reset began.",
            "Look at the machine.",
        )

    def _renew_hold(self, *, resetting: bool) -> None:
        """Renew the hold. A person's keeps the time at which it ends, but does not end during the reset."""
        seconds: float = TERM
        if self.held["lease"]["kind"] == "person":
            left = (self.held["left"] or 0) - (time.monotonic() - self.began)
            seconds = max(left, TERM if resetting else 1)
        holds.keep(self.session, {**self.held["lease"], "resetting": resetting}, seconds)
