"""The `twinrun guest` commands."""

import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from twinrun.cli.guest import app
from twinrun.errors import GuestError, UsageError
from twinrun.guests import install, registry

WRONG = "SHA256:" + "A" * 43


@pytest.fixture(autouse=True)
def nobody_holds(monkeypatch):
    """The echo runner knows no leases. tests/running lists them on real ones."""
    monkeypatch.setattr("twinrun.guests.listing.hold_on", lambda _: None)


def guest(*arguments):
    return CliRunner().invoke(app, [str(word) for word in arguments], catch_exceptions=False).stdout


def fingerprint(sshd):
    return subprocess.check_output(["ssh-keygen", "-lf", sshd.host_key], text=True).split()[1]


def test_a_guest_is_added_listed_and_removed_without_a_terminal(sshd):
    sshd.known_hosts.unlink()
    options = ["--ssh-config", sshd.config, "--tag", "gpu", "--fingerprint", fingerprint(sshd), "--json"]
    assert json.loads(guest("add", "lab", f"vm:{sshd.port}", *options))["copied"] == ["runner", "wheels"]
    assert registry.find("lab").python == "python3"
    assert json.loads(guest("setup", "lab", "--json"))["copied"] == []
    assert guest("list").splitlines()[2].split() == ["lab", f"vm:{sshd.port}", "gpu", "ready"]
    assert json.loads(guest("remove", "lab", "--json"))["runner_removed"]
    assert (registry.guests(), list(sshd.home.iterdir())) == ([registry.LOCAL], [])


@pytest.mark.parametrize("options", [[], ["--fingerprint", WRONG]])
def test_nothing_is_added_unless_the_fingerprint_is_the_hosts(sshd, options):
    sshd.known_hosts.unlink()
    with pytest.raises(UsageError, match="not accepted"):
        guest("add", "lab", "vm", "--ssh-config", sshd.config, *options)
    assert (registry.guests(), sshd.known_hosts.exists()) == ([registry.LOCAL], False)


def test_a_wrong_fingerprint_is_refused_for_a_known_host_too(sshd):
    with pytest.raises(UsageError, match="No host on the way"):
        guest("add", "lab", "vm", "--ssh-config", sshd.config, "--fingerprint", WRONG)


@pytest.mark.parametrize(("answer", "kept"), [(b"y\n", True), (b"\n", False)])
def test_a_terminal_is_offered_the_fingerprint(sshd, answer, kept):
    sshd.known_hosts.unlink()
    sshd.authorized_keys.unlink()  # So that it stops after the question.
    keyboard, terminal = os.openpty()
    os.write(keyboard, answer)
    code = "from twinrun.cli.guest import app; app()"
    command = [sys.executable, "-c", code, "add", "lab", "vm", "--ssh-config", sshd.config]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True)
    os.close(keyboard)
    os.close(terminal)
    assert f"key is {fingerprint(sshd)}" in done.stderr
    assert sshd.known_hosts.exists() == kept


def test_the_list_tells_current_from_stale_from_unreachable(sshd, closed_port):
    install.setup(sshd.guest())
    registry.add(sshd.guest("current"))
    registry.add(sshd.guest("stale", folder="elsewhere"))
    registry.add(sshd.guest("bare", python="no-python"))
    registry.add(sshd.guest("down", port=closed_port))
    rows = json.loads(guest("list", "--json"))["guests"]
    assert [(row["name"], row["reachable"], row["current"]) for row in rows] == [
        ("local", True, True),
        ("current", True, True),
        ("stale", True, False),
        ("bare", True, None),
        ("down", False, None),
    ]
    assert "Connection refused" in guest("list")


def test_an_unreachable_guest_is_kept_until_the_user_says_to_forget_it(sshd, closed_port):
    registry.add(sshd.guest(port=closed_port))
    with pytest.raises(GuestError, match="--forget"):
        guest("remove", "vm")
    assert registry.find("vm").ssh == "vm"
    guest("remove", "vm", "--forget")
    assert registry.guests() == [registry.LOCAL]
