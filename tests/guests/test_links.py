"""The byte stream to a runner, locally and over SSH, and what happens when it breaks."""

import contextlib
import os
import random
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from support.echo_runner import ask, evaluate
from twinrun.errors import GuestError
from twinrun.guests import install, local, registry, ssh
from twinrun.guests.link import open_link
from twinrun.guests.streams import StreamLink


@pytest.fixture(params=["local", "ssh"])
def link(request, echo, tmp_path):
    if request.param == "local":
        link = StreamLink("vm", local.start([sys.executable, str(echo / "main.py"), str(tmp_path)]))
    else:
        link = open_link(request.getfixturevalue("sshd").guest())
    with contextlib.closing(link):
        yield link


def until(condition):
    while not condition():
        time.sleep(0.01)
    return True


def test_every_byte_arrives_unchanged_in_both_directions(link):
    data = b"\r\n\x1a\0" + random.Random(1).randbytes(6_000_000).replace(b"\n", b"") + b"\n"
    threading.Thread(target=link.write, args=(data, 120)).start()
    received = bytearray()
    while len(received) < len(data):
        received += link.read(120)
    assert received == data


def test_a_read_from_a_silent_runner_times_out_and_loses_nothing(link):
    with pytest.raises(GuestError, match=r"vm sent nothing for 0\.05 s"):
        link.read(0.05)
    assert ask(link, "6 * 7") == "42"


def test_a_write_to_a_runner_that_does_not_read_times_out(link, tmp_path):
    link.write(f"wait {tmp_path / 'go'}\n".encode(), 60)
    try:
        with pytest.raises(GuestError, match="did not take its input"):
            link.write(bytes(8_000_000), 0.3)
    finally:
        (tmp_path / "go").touch()


def test_a_dead_runners_status_and_last_words_are_in_every_later_error(link):
    link.write(b"die\n", 60)
    for attempt in (lambda: link.read(60), lambda: link.read(60), lambda: link.write(bytes(8_000_000), 60)):
        with pytest.raises(GuestError, match=r"(?s)exited with status 1.* the reason") as raised:
            attempt()
        assert len(raised.value.cause) < 5000


def test_a_closed_link_lets_the_runner_finish_however_much_it_has_to_say(link):
    home = Path(ask(link, "home"))
    link.write(b"eval 'x' * 40_000_000\n", 60)
    link.close()
    assert until((home / "finished").exists)


def test_ctrl_c_in_the_terminal_does_not_reach_the_runner(link):
    assert int(ask(link, "os.getpgrp()")) != os.getpgrp()


def test_a_current_guest_costs_one_connection_and_one_command(sshd):
    install.setup(sshd.guest())
    before, logins = len(sshd.commands()), sshd.log.read_text().count("Accepted")
    assert evaluate(sshd.guest(), "1") == "1"
    assert len(sshd.commands()) == before + 1
    assert sshd.log.read_text().count("Accepted") == logins + 1


def test_a_closed_link_leaves_no_connection(sshd):
    evaluate(sshd.guest(), "1")
    assert until(lambda: not sshd.connections())


def test_a_dropped_connection_is_an_error_and_a_restarted_server_works_again(sshd):
    with contextlib.closing(open_link(sshd.guest())) as link:
        sshd.stop()
        with pytest.raises(GuestError, match="connection to the runner on vm was lost"):
            link.read(60)
    sshd.start()
    assert evaluate(sshd.guest(), "1") == "1"


def test_nothing_hangs_on_a_guest_that_freezes(sshd, monkeypatch, tmp_path):
    (tmp_path / "file").write_text("x")
    link, first, second = open_link(sshd.guest()), ssh.Connection(sshd.guest()), ssh.Connection(sshd.guest())
    for connection in (first, second):
        connection.run("true", b"", 60)  # Only then has sshd forked the process that serves it.
    for process in sshd.connections():
        process.suspend()
    monkeypatch.setattr(ssh, "ANSWER_SECONDS", 0.2)
    with contextlib.closing(link), pytest.raises(GuestError, match="did not take its input"):
        link.write(bytes(30_000_000), 0.2)
    with pytest.raises(GuestError, match="start a command on vm: no answer within"):
        first.start("true")
    with pytest.raises(GuestError, match=r"copy a file .* no answer within"):
        second.upload(tmp_path / "file", "file")


def test_the_local_guest_does_without_paramiko():
    code = (
        "import sys; from twinrun.guests import link, registry\n"
        "link.open_link(registry.find('local')).close(); print('paramiko' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_the_real_runner_speaks_locally_and_over_ssh(ssh_guest):
    for name in ("local", ssh_guest):
        with contextlib.closing(open_link(registry.find(name))) as link:
            assert link.read(60)
