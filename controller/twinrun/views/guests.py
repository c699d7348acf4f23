"""How guests, their set-up and their holds are shown."""

import time
from collections.abc import Sequence

from twinrun.guests.install import Survey
from twinrun.guests.listing import GuestState
from twinrun.views.section import Section, TableColumn, Text, TextTable


def set_up(name: str, found: Survey | None) -> list[Section]:
    """Say that the guest is ready. `found` is None for the guest `local`."""
    if found is None:
        return [Section([Text("The guest local needs no set-up.")])]
    ready = Text(f"{name} is ready: Python {found.version} on {found.platform}.")
    return [Section([ready, Text(f"Next: twinrun doctor --guest {name}")])]


def set_up_json(name: str, found: Survey | None) -> dict[str, object]:
    if found is None:
        return {"guest": name, "copied": []}
    facts = {"python": found.python, "python_version": found.version, "platform": found.platform}
    return {"guest": name, "copied": list(found.missing), **facts}


def listing(states: Sequence[GuestState]) -> list[Section]:
    """Return a table of the guests, and under it the problem of each that has one."""
    columns = list(map(TableColumn, ("Guest", "Destination", "Tags", "State", "Held by")))
    rows = [
        [
            state.guest.name,
            state.guest.destination,
            " ".join(state.guest.tags),
            _condition(state),
            _holder(state),
        ]
        for state in states
    ]
    problems = [Section([Text(f"{state.guest.name}: {state.problem}")]) for state in states if state.problem]
    return [Section([TextTable(columns, rows)]), *problems]


def state_json(state: GuestState) -> dict[str, object]:
    return {
        "name": state.guest.name,
        "destination": state.guest.destination,
        "tags": state.guest.tags,
        "reachable": state.reachable,
        "current": state.current,
        "problem": state.problem,
        "lease": state.hold.as_json() if state.hold else None,
        "held": _holder(state),
    }


def hold_taken(name: str, until: float | None, variable: str) -> list[Section]:
    """Say how long the hold lasts and how to use it.

    `variable` is the value of TWINRUN_LEASE that lets runs act under the hold.
    """
    sentences = (
        f"You hold {name} until {_clock_time(until)}. `twinrun guest release {name}` ends that sooner.",
        f"Runs wait for it, yours too, unless they have TWINRUN_LEASE={variable} in their environment.",
    )
    return [Section(list(map(Text, sentences)))]


def _holder(state: GuestState) -> str:
    if not state.hold:
        # An outdated runner is not asked who holds it.
        return "(unknown)" if state.current is False else ""
    if state.hold.until:
        return f"{state.hold.description}, until {_clock_time(state.hold.until)}"
    return state.hold.description


def _condition(state: GuestState) -> str:
    if state.problem:
        return "unusable" if state.reachable else "unreachable"
    if state.hold:
        return "running" if state.hold.kind == "run" else "held"
    return "ready" if state.current else "reachable; its next run updates the runner"


def _clock_time(seconds: float | None) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
