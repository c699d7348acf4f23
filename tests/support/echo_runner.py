"""A runner that only answers lines, for testing what carries it and nothing of its protocol."""

import contextlib

from twinrun.guests import bundles
from twinrun.guests.link import open_link

SOURCE = """
import os, sys, time

def main(home):
    out = sys.stdout.buffer
    for line in sys.stdin.buffer:
        if line == b"die\\n":
            sys.exit("x" * 3_000_000 + " the reason")
        if line.startswith(b"wait "):
            while not os.path.exists(line[5:-1]):
                time.sleep(0.01)
            continue
        if line.startswith(b"eval "):
            line = str(eval(line[5:])).encode() + b"\\n"
        out.write(line)
        out.flush()
    (home / "finished").touch()
    return 0

if __name__ == "__main__":
    import pathlib
    main(pathlib.Path(sys.argv[1]))
"""


def use(monkeypatch, folder, version="one"):
    """Makes it the runner that guests are given."""
    package = folder / f"echo-{version}"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "main.py").write_text(f"VERSION = {version!r}\n{SOURCE}")
    monkeypatch.setattr(bundles, "RUNNER", package)
    return package


def without_frida(monkeypatch):
    """Spares a test the copying of frida, when it never imports it."""
    monkeypatch.setattr(bundles, "wheels_version", lambda: "f" * 16)
    monkeypatch.setattr(bundles, "_installed", lambda name: [("frida.py", b"")])


def ask(link, expression):
    link.write(f"eval {expression}\n".encode(), 60)
    answer = b""
    while not answer.endswith(b"\n"):
        answer += link.read(60)
    return answer.decode().strip()


def evaluate(guest, expression):
    with contextlib.closing(open_link(guest)) as link:
        return ask(link, expression)
