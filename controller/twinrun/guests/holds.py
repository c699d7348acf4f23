"""Keeps a guest for longer than one run: for a person, or across its reset."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator

from twinrun.errors import GuestError, TwinrunError, UsageError
from twinrun.guests import registry
from twinrun.guests.session import LeaseLostError, Session
from twinrun.guests.waiting import describe_lease
from twinrun.progress import Progress
from twinrun.runner.leases import TERM, Lease, Seen, is_own

RESET_SECONDS = 900.0
"""For the reset command to end and the guest to answer again."""
NOTICE = 1.5
"""Those who wait hear of the holder every second, and must hear of the reset before it cuts them off."""
_RENEWAL = 1.0


def lease_of(session: Session) -> Seen | None:
    seen: Seen | None = session.ask({"op": "lease", "do": "tell"})
    return seen


def hold(session: Session, purpose: str, seconds: float | None, say: Progress) -> Seen:
    """A person's hold lasts for `seconds`. A controller's, with None, lasts while it shows signs of life."""
    lease: Lease = {
        "holder": session.holder,
        "purpose": purpose,
        "token": os.urandom(8).hex(),
        "kind": "controller" if seconds is None else "person",
        "since": 0,
        "expires": None,
        "resetting": False,
        "earlier": [],
    }
    seen: Seen = session.ask({"op": "lease", "do": "hold", "lease": lease, "seconds": seconds or TERM}, say)
    session.token = lease["token"]
    return seen


def keep(session: Session, lease: Lease, seconds: float) -> Seen:
    seen: Seen = session.ask({"op": "lease", "do": "keep", "lease": lease, "seconds": seconds})
    return seen


def is_mine(session: Session, seen: Seen | None) -> bool:
    """Whether this user holds the guest for manual work."""
    return bool(seen and is_own(seen["lease"], session.holder, None))


def hold_by_hand(session: Session, purpose: str, seconds: float, say: Progress) -> Seen:
    """Renews the user's own hold, if they have one."""
    if (seen := lease_of(session)) and is_mine(session, seen):
        return keep(session, {**seen["lease"], "purpose": purpose}, seconds)
    return hold(session, purpose, seconds, say)


def reset(session: Session, say: Progress) -> None:
    """Under the user's own hold, if they have one, which then goes on."""
    require_reset(session)
    if (seen := lease_of(session)) and is_mine(session, seen):
        session.token = seen["lease"]["token"]
    with freshly_reset(session, "a reset", say):
        pass


def release(session: Session, *, force: bool = False) -> Seen | None:
    """Gives the hold that it ended. A run is left to finish, unless it is under that hold."""
    seen = lease_of(session)
    if not seen or seen["lease"]["kind"] == "run":
        return None
    if not (force or is_mine(session, seen)):
        raise UsageError(
            f"{session.guest.name} is held by {describe_lease(seen)}.",
            "Ask them to release it, or take it from them with --force.",
        )
    session.ask({"op": "lease", "do": "release", "token": seen["lease"]["token"]})
    return seen


def require_own_desktop(session: Session) -> None:
    """Refuse to look at a desktop that shows another's work. The user's own run or hold is theirs to see."""
    seen = lease_of(session)
    if not seen or seen["lease"]["holder"] == session.holder:
        return
    if not is_own(seen["lease"], session.holder, session.token):
        raise UsageError(
            f"{session.guest.name} is held by {describe_lease(seen)}.",
            "Wait until it is free, or ask them for their TWINRUN_LEASE.",
        )


def require_reset(session: Session) -> None:
    if not session.guest.reset:
        raise UsageError(
            f"The guest {session.guest.name} has no reset command.",
            f"Give it one as `reset` in {registry.path()}.",
        )


@contextlib.contextmanager
def freshly_reset(session: Session, purpose: str, say: Progress) -> Iterator[None]:
    """Holds the guest, unless the session already does, from before its reset until the block ends."""
    require_reset(session)
    own = session.token is None
    seen = hold(session, purpose, None, say) if own else lease_of(session)
    try:
        if not seen or seen["lease"]["token"] != session.token:
            raise LeaseLostError(f"The hold on {session.guest.name} has ended.", "Hold the guest again.")
        _reset(session, seen, say)
        yield
    finally:
        if own:
            token, session.token = session.token, None
            with contextlib.suppress(TwinrunError):  # Then it expires.
                session.ask({"op": "lease", "do": "release", "token": token})


def _reset(session: Session, seen: Seen, say: Progress) -> None:
    """The hold is renewed all the while, which puts it back as soon as the reverted guest answers."""
    name, began = session.guest.name, time.monotonic()

    def renew(*, resetting: bool) -> None:
        left = (seen["left"] or 0) - (time.monotonic() - began) if seen["lease"]["kind"] == "person" else 0
        keep(
            session,
            {**seen["lease"], "resetting": resetting},
            max(left, TERM if resetting or not left else 1),
        )

    renew(resetting=True)
    say(f"resetting {name}")
    time.sleep(NOTICE)
    with tempfile.TemporaryFile() as output:
        try:
            command = subprocess.Popen(
                session.guest.reset, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        except OSError as error:
            renew(resetting=False)
            raise UsageError(
                f"Cannot start the reset command of {name}: {error.strerror}.",
                f"Correct it in {registry.path()}.",
            ) from None
        try:
            _outlast(session, command, renew, began + RESET_SECONDS)
        finally:
            command.kill()
        if command.wait() != 0:
            output.seek(max(output.tell() - 500, 0))
            words = output.read().decode(errors="replace").strip()
            raise GuestError(
                f"The reset command of {name} exited with {command.returncode}. {words}".strip(),
                "Try that command by hand.",
            )


def _outlast(
    session: Session, command: "subprocess.Popen[bytes]", renew: Callable[..., None], end: float
) -> None:
    while time.monotonic() < end:
        with contextlib.suppress(subprocess.TimeoutExpired):
            command.wait(_RENEWAL)
        if ended := command.returncode is not None:
            session.close()  # Its runner is from before the reset.
        try:
            renew(resetting=not ended)
        except LeaseLostError:
            raise
        except GuestError:
            time.sleep(_RENEWAL * ended)
        else:
            if ended:
                return
    raise GuestError(
        f"{session.guest.name} was not back {RESET_SECONDS:g} s after its reset began.",
        "Look at the machine.",
    )
