"""A guest behind a real sshd on this machine."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from twinrun.guests import install, registry


@contextmanager
def loopback_guest() -> Iterator[str]:
    sys.path.append(str(Path(__file__).parents[2] / "tests"))
    from support.sshd import Sshd  # type: ignore[import-not-found]

    with tempfile.TemporaryDirectory() as folder:
        server = Sshd(folder)
        registry.add(guest := server.guest("loopback"))
        try:
            install.setup(guest)
            yield "loopback"
        finally:
            registry.remove("loopback")
            server.stop()
