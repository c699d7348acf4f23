"""Guests behind real sshds on this machine."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import timing  # noqa: F401  It puts tests/ on the path.

from support.sshd import Sshd  # type: ignore[import-not-found]
from twinrun.guests import install, registry


@contextmanager
def loopback_server() -> Iterator[Any]:
    with tempfile.TemporaryDirectory() as folder:
        server = Sshd(folder)
        try:
            yield server
        finally:
            server.close()


@contextmanager
def loopback_guests(count: int = 1) -> Iterator[list[str]]:
    """Register that many guests for the block, and give it their names. The runner is installed once, and shared."""
    with ExitStack() as stack:
        servers = {f"vm{number}": stack.enter_context(loopback_server()) for number in range(count)}
        for name, server in servers.items():
            registry.add(server.guest(name))
            stack.callback(registry.remove, name)
        first, *others = (server.home / ".twinrun" for server in servers.values())
        install.setup(registry.find("vm0"))
        for folder in others:
            _share_install(first, folder)
        yield list(servers)


def _share_install(source: Path, folder: Path) -> None:
    """Make `folder` a runner's folder that links to the versions in `source`, and has a home of its own."""
    folder.mkdir()
    for part in source.iterdir():
        if part.is_file():
            shutil.copy(part, folder)
        elif part.name != "runner-home":
            (folder / part.name).symlink_to(part)
