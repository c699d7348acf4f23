"""Shell completion, installed as the README says and used with the Tab key."""

import os
import pty
import subprocess

import pytest


def completed(line):
    """What bash would run after `line` and a Tab."""
    terminal, shell = pty.openpty()
    with subprocess.Popen(
        ["bash", "-i"], stdin=shell, stdout=subprocess.PIPE, stderr=shell, text=True
    ) as bash:
        os.write(terminal, f"{line}\t\x01echo \nexit\n".encode())  # Ctrl-A goes to the start of the line.
        output = bash.communicate()[0]
    os.close(terminal)
    os.close(shell)
    return output.strip()


@pytest.mark.usefixtures("reader")
def test_bash_completes_verbs_options_and_files(lab, monkeypatch):
    monkeypatch.setenv("HOME", str(lab.folder))
    monkeypatch.setenv("TERM", "dumb")
    subprocess.run(["bash", "-c", "twinrun --install-completion; exit"], check=True)
    assert completed("twinrun ch") == "twinrun check"
    assert completed("twinrun guest rel") == "twinrun guest release"
    assert completed("twinrun run --pin") == "twinrun run --pin-from"
    assert completed("twinrun check stand-in.y") == "twinrun check stand-in.yaml"
