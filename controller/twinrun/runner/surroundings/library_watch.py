"""Records what a run had around it that no probe states: its libraries and its environment."""

import hashlib
import json
import os
import platform
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from twinrun.runner import digests
from twinrun.runner.digests import ENVIRONMENT, SYSTEM_LIBRARY
from twinrun.runner.system import Process, libraries

_FRIDAS = re.compile(r"frida-(agent|[0-9a-f]{32})")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 0.5
_PAUSE_WORTH_A_SEARCH = 0.03
"""Finding the program's children takes milliseconds, so the earliest looks are at the program alone."""

_NAMES_OF_A_MACHINE = frozenset(
    {"COMPUTERNAME", "HOST", "HOSTNAME", "LOGONSERVER", "USERDOMAIN", "USERDOMAIN_ROAMINGPROFILE"}
)
_NAMES_OF_A_SESSION = frozenset(
    {
        "_",
        "CLIENTNAME",
        "DBUS_SESSION_BUS_ADDRESS",
        "INVOCATION_ID",
        "JOURNAL_STREAM",
        "PWD",
        "PYTEST_CURRENT_TEST",
        "SESSIONNAME",
        "SHLVL",
        "STY",
        "TERM_SESSION_ID",
        "TMUX",
        "TMUX_PANE",
        "WINDOWID",
        "WT_SESSION",
    }
)
_LEFT_OUT = _NAMES_OF_A_MACHINE | _NAMES_OF_A_SESSION
"""These variables only say where a run took place, so they must not keep two runs from being compared."""


def record_environment(env: Mapping[str, str], capture: Path) -> None:
    """Write a digest of each variable into the capture's private folder.

    A short value can be guessed from its digest, which is why the file is private. The manifest has the
    digest of this file in turn, and the random nonce keeps anyone from testing guesses against that.
    """
    machine = platform.node().casefold()
    variables = {
        name: hashlib.sha256(os.fsencode(f"{name}={value}")).hexdigest()[:16]
        for name, value in env.items()
        if name not in _LEFT_OUT and value.casefold() != machine
    }
    content = {"nonce": os.urandom(16).hex(), "variables": variables}
    (capture / ENVIRONMENT).write_text(json.dumps(content), "utf-8")


class LibraryWatch:
    """Learns from outside a process which libraries it uses, so that a bare run stays bare."""

    def __init__(self) -> None:
        self._paths: set[str] = set()

    @contextmanager
    def watching(self, process: Process) -> Iterator[None]:
        """Look at the process now and then, and once more when its steps are over."""
        over = threading.Event()
        thread = threading.Thread(target=self._keep_looking, args=(process, over), daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()
            self._paths |= libraries.loaded(process, children=True)

    def _keep_looking(self, process: Process, over: threading.Event) -> None:
        pause = _FIRST_PAUSE
        while not over.wait(pause):
            self._paths |= libraries.loaded(process, children=pause > _PAUSE_WORTH_A_SEARCH)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def add_linked(self, executable: Path, folder: Path, env: Mapping[str, str], user: str | None) -> None:
        """Add the libraries that the program starts with, since a short run can end before any look."""
        self._paths |= libraries.linked(executable, folder, env, user)

    def digests(self, executable: Path) -> dict[str, list[str]]:
        """Return the libraries' digests by file name, which unlike a path is the same on every guest."""
        found: dict[str, set[str]] = {}
        itself = executable.resolve()
        for path in map(Path, self._paths):
            if path == itself or _is_fridas(path):
                continue
            digest = SYSTEM_LIBRARY if libraries.is_the_systems(path) else digests.current(path)
            if digest:
                found.setdefault(os.path.normcase(path.name), set()).add(digest)
        return {name: sorted(found[name]) for name in sorted(found)}


def _is_fridas(path: Path) -> bool:
    """Return whether Frida put the file there: its agent, and the folder that it unpacks the agent into."""
    return any(_FRIDAS.match(part) for part in path.parts)
