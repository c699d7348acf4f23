"""A broken connection is called lost, a strange guest is called strange, and twinrun's own bugs are called its own."""

import contextlib
import io
import json
import sys

import paramiko
import pytest

import twinrun
from support.echo_runner import ask
from twinrun.captures.walks import WalkReader
from twinrun.cli.main import main
from twinrun.errors import GuestError, InternalError
from twinrun.guests import channel, registry
from twinrun.guests.link import open_link
from twinrun.guests.session import Session
from twinrun.guests.streams import StreamLink, Streams
from twinrun.runner import wire
from twinrun.views import html


def buggy(*_, **__):
    raise KeyError("a slip of twinrun's")


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("failure", [paramiko.SSHException("Key-exchange timed out"), EOFError()])
def test_a_failure_while_reading_a_channel_is_a_lost_connection(sshd, echo, monkeypatch, failure):
    receive = paramiko.Channel.recv

    def failing(self, size):
        data = receive(self, size)
        if b"now" in data:
            raise failure
        return data

    monkeypatch.setattr(paramiko.Channel, "recv", failing)
    with contextlib.closing(open_link(sshd.guest())) as link, pytest.raises(GuestError, match="was lost"):
        ask(link, "'now'")


@pytest.mark.parametrize(
    "reply", [{"need": 7}, {"file": None}, {"record": []}, {"refused": "x"}, {"taken": 1}]
)
def test_a_reply_of_the_wrong_shape_is_the_guests_fault(monkeypatch, reply):
    sent = io.BytesIO(wire.GREETING + wire.encode(reply))
    streams = Streams(sent.read, lambda: b"", len, lambda: None, lambda: 0)
    monkeypatch.setattr(channel, "open_link", lambda guest: StreamLink(guest.name, streams))
    with Session(registry.LOCAL) as session, pytest.raises(GuestError, match="what no runner would"):
        session.ask({"op": "inspect"})


def test_a_bug_during_a_run_is_not_blamed_on_the_guest(lab, monkeypatch):
    monkeypatch.setattr(Session, "_upload", buggy)
    lab.write("input", "new to the guest")
    with pytest.raises(KeyError, match="a slip"):
        twinrun.run(lab.probe("command: [cat, input]\ninputs: [input]"))


def test_an_exception_in_the_runner_is_twinruns():
    with (
        Session(registry.LOCAL) as session,
        pytest.raises(InternalError, match=r"(?s)bug in twinrun.*ValueError: no such request"),
    ):
        session.ask({"op": "no such request"})


def test_a_bug_in_a_report_is_not_blamed_on_the_finding(lab, monkeypatch):
    twinrun.check(lab.probe("command: [echo, x]"), runs=2)
    monkeypatch.setattr(html, "render", buggy)
    with pytest.raises(InternalError, match=r"(?s)bug in twinrun.*a slip"):
        twinrun.report()


def test_a_bug_in_reading_a_walk_is_not_blamed_on_the_capture_and_exits_3(lab, monkeypatch, capsys):
    walk = "{walk: {start: arg0, compiler: 2012, container: object, size: 4}}"
    source = 'int word; void f(void *p) {} int main(void) { f(&word); puts("x"); }'
    twinrun.run(lab.probe(f"hooks: {{f: {{at: f, fields: {{w: {walk}}}}}}}", source))
    monkeypatch.setattr(WalkReader, "_element", buggy)
    monkeypatch.setattr(sys, "argv", ["twinrun", "show", "--json"])
    with pytest.raises(SystemExit, match="3"):
        main()
    error = json.loads(capsys.readouterr().out)["error"]
    assert "bug in twinrun" in error
    assert "a slip" in error
