"""Reads from Task Scheduler's own listing why the task did not start the runner."""

import csv

LOG_ON = "log on at the guest's console as the user that SSH logs in as"

_LAST_RESULT = 6
"""The column of `schtasks /Query /V /FO CSV`. Its heading depends on the language of Windows."""
_NO_FAILURE = (0, 0x41300, 0x41301, 0x41303, 0x41325)
"""Succeeded, ready, running, not run yet, and queued."""
_REMEDIES = {
    0x800704DD: f"the user is not logged on; {LOG_ON}",
    0x80041320: f"the user is not logged on; {LOG_ON}",
    0x800710E0: f"Windows refused to start it, as it does when the user is not logged on; {LOG_ON}",
    0x80070002: "pythonw.exe was not found; install Python from python.org, and add the guest again",
    0x80070005: "access was denied; check that this user may start pythonw.exe and read the runner's folder",
    0x800700E1: "a virus scanner blocked it; exclude the runner's folder from scanning",
    0x800711C7: "Smart App Control or another application control policy blocked it; turn that off on this guest",
    0x800704EC: "a group policy blocked it; allow pythonw.exe on this guest",
}


def failure_in(listing: str) -> str | None:
    """Return why the task's last start failed and what to do, or None if the listing shows no failure."""
    for row in csv.reader(listing.splitlines()):
        if len(row) <= _LAST_RESULT or not row[_LAST_RESULT].lstrip("-").isdecimal():
            continue
        code = int(row[_LAST_RESULT]) & 0xFFFFFFFF
        if code not in _NO_FAILURE:
            remedy = _REMEDIES.get(code, "look for the task `twinrun` in Task Scheduler's history")
            return f"the scheduled task that starts the runner failed with {code:#x}: {remedy}"
    return None
