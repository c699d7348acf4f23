"""Learns which libraries a run used, and which builds of them."""

import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from twinrun.runner import digests
from twinrun.runner.digests import SYSTEM_LIBRARY
from twinrun.runner.system import Process, libraries

_FRIDAS = re.compile(r"frida-(agent|[0-9a-f]{32})|twinrun-detours")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 0.5
_PAUSE_WORTH_A_SEARCH = 0.03
"""Finding the program's children takes milliseconds, so the earliest looks are at the program alone."""


class LibraryWatch:
    """Learns from outside a process which libraries it uses, so that a bare run stays bare."""

    def __init__(self) -> None:
        self._paths: set[str] = set()

    @property
    def files(self) -> set[Path]:
        """The libraries that were seen so far."""
        return set(map(Path, self._paths))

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
        for path in self.files:
            if path == itself or _is_fridas(path):
                continue
            digest = SYSTEM_LIBRARY if libraries.is_the_systems(path) else digests.current(path)
            if digest:
                found.setdefault(os.path.normcase(path.name), set()).add(digest)
        return {name: sorted(found[name]) for name in sorted(found)}


def _is_fridas(path: Path) -> bool:
    """Return whether the file came with the hooks: Frida's agent, what lies in its folder, or the detours' library."""
    return any(_FRIDAS.match(part) for part in path.parts)
