"""Makes a ProxyCommand look like a socket. paramiko's own class selects on pipes, which Windows cannot do."""

import contextlib
import socket
import subprocess
import sys
import threading
from io import BufferedReader
from typing import IO

from twinrun.guests.streams import CHUNK


class Proxy:
    """Runs the command, and copies between its standard streams and `socket` in threads."""

    def __init__(self, command: str) -> None:
        self.socket, self._inner = socket.socketpair()
        self._command = command
        self._process = subprocess.Popen(
            command if sys.platform == "win32" else f"exec {command}",
            shell=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self._errors = b""
        self._listener = threading.Thread(target=self._listen, args=[self._process.stderr], daemon=True)
        self._listener.start()
        threading.Thread(target=self._send, args=[self._process.stdin], daemon=True).start()
        threading.Thread(target=self._receive, args=[self._process.stdout], daemon=True).start()

    def close(self) -> None:
        self.socket.close()
        self._process.kill()
        self._process.wait()

    def last_words(self) -> str:
        """Return the end of what the command wrote to standard error, worded for a message."""
        self._listener.join(1)
        return f"`{self._command}` said: {self._errors.decode(errors='replace').strip() or 'nothing'}"

    def _listen(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                self._errors = (self._errors + line)[-2000:]

    def _send(self, pipe: IO[bytes]) -> None:
        with contextlib.suppress(OSError), self._inner, pipe:
            while data := self._inner.recv(CHUNK):
                pipe.write(data)
                pipe.flush()

    def _receive(self, pipe: BufferedReader) -> None:
        with contextlib.suppress(OSError), pipe:
            while data := pipe.read1(CHUNK):
                self._inner.sendall(data)
            self._inner.shutdown(socket.SHUT_WR)
