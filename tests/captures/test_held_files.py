"""On Windows a virus scanner may hold a file that was just written, and its folder cannot be renamed meanwhile."""

import errno
import os
from pathlib import Path

import twinrun
from twinrun.captures.concealed import StoreKey


def refuse_each_rename_once(monkeypatch):
    """Answer as Windows does while a file is held. Return the paths that were refused."""
    refused = []

    def once(real):
        def rename(source, destination):
            if source not in refused:
                refused.append(source)
                error = PermissionError(errno.EACCES, os.strerror(errno.EACCES))
                error.winerror = 5
                raise error
            return real(source, destination)

        return rename

    monkeypatch.setattr(Path, "rename", once(Path.rename))
    monkeypatch.setattr(Path, "replace", once(Path.replace))
    return refused


def test_a_capture_is_sealed_once_the_scanner_lets_go(lab, monkeypatch):
    refused = refuse_each_rename_once(monkeypatch)
    capture = twinrun.run(lab.probe("command: [echo, x]")).capture
    assert any(capture.folder.name.startswith(path.name) for path in refused)
    assert capture.output("stdout").read_text() == "x\n"


def test_a_stores_key_is_made_once_the_scanner_lets_go(tmp_path, monkeypatch):
    refused = refuse_each_rename_once(monkeypatch)
    assert StoreKey.find_or_make(tmp_path).conceal("ab") == StoreKey.find(tmp_path).conceal("ab")
    assert refused
