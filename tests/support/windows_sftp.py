"""An SFTP server, on its standard streams, with the quirks documented for Win32-OpenSSH's.

A drive is a folder such as `C:` in the working directory, where Linux's Python finds `C:/x` too.
"""

import os
import re
from pathlib import Path
from types import SimpleNamespace

import paramiko
from paramiko import SFTP_FAILURE, SFTP_OK


def local(path):
    """`/C:/x` is absolute. A bare `C:/x` is not, and nests under the home folder, where it is not found."""
    if re.match("/[A-Za-z]:/", path):
        return Path(path[1:])
    if re.search(r'^/|[:\\*?"<>|]', path):
        raise OSError(path)
    return Path(path)


def quirky(operation):
    """Every failure arrives without an errno."""

    def call(self, *arguments):
        try:
            return operation(self, *arguments) or SFTP_OK
        except OSError:
            return SFTP_FAILURE

    return call


class Files(paramiko.SFTPServerInterface):
    def canonicalize(self, path):
        return path if path.startswith("/") else f"/C:/Users/user/{path}"

    @quirky
    def stat(self, path):
        return paramiko.SFTPAttributes.from_stat(local(path).stat())  # Its times go as whole seconds.

    lstat = stat

    @quirky
    def open(self, path, flags, attributes):
        handle = paramiko.SFTPHandle(flags)
        file = os.fdopen(os.open(local(path), flags), "wb" if flags & os.O_WRONLY else "rb")
        handle.readfile = handle.writefile = file
        return handle

    @quirky
    def mkdir(self, path, attributes):
        local(path).mkdir()

    @quirky
    def remove(self, path):
        local(path).unlink()

    @quirky
    def rename(self, old, new):
        if local(new).exists():
            raise OSError(new)
        local(old).rename(local(new))

    @quirky
    def posix_rename(self, old, new):
        local(new).unlink(missing_ok=True)
        local(old).rename(local(new))


class StandardStreams:
    def recv(self, size):
        return os.read(0, size)

    def send(self, data):
        return os.write(1, data)

    def close(self):
        pass

    def get_name(self):
        return "sftp"

    def get_transport(self):
        return SimpleNamespace(get_log_channel=lambda: "sftp", get_hexdump=lambda: False)


if __name__ == "__main__":
    streams = StandardStreams()
    server = paramiko.SFTPServer(streams, "sftp", paramiko.ServerInterface(), Files)
    server.start_subsystem("sftp", None, streams)
