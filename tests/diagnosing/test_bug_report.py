"""`doctor --report` writes what a maintainer needs, and nothing that names the user or their machines."""

import getpass

import pytest

import twinrun
from twinrun.diagnosing.bug_report import without
from twinrun.guests import registry


def test_the_report_of_a_guest_that_is_down_has_the_failure_and_no_name_or_address(lab, start_sshd):
    server = start_sshd()
    guest = server.guest("secret-vm")
    registry.add(guest)
    server.stop()
    shown = lab.cli("doctor", "--guest", "secret-vm", "--report", "bug.txt", status=1).stdout
    report = (lab.folder / "bug.txt").read_text()
    assert report.startswith(f"twinrun {twinrun.__version__}, with Frida ")
    assert "FAIL  ssh: " in report
    assert "127.0.0.1" in shown
    for private in ("127.0.0.1", "secret-vm", getpass.getuser(), str(lab.folder)):
        assert private not in report


def test_the_report_of_a_probe_leaves_out_its_variables_and_replaces_no_file_of_the_users(lab):
    probe = lab.probe("vars: {key: none}\ncommand: ['./${key}']")
    mine = lab.write("notes.txt", "mine")
    lab.cli("doctor", probe, "--set", "key=swordfish", "--report", "notes.txt", status=2)
    assert mine.read_text() == "mine"
    shown = lab.cli("doctor", probe, "--set", "key=swordfish", "--report", "bug.txt", status=1).stdout
    report = (lab.folder / "bug.txt").read_text()
    assert "swordfish" in shown
    assert "FAIL  program: The program './<hidden>' is not on" in report


def test_the_owners_of_home_folders_and_the_fingerprints_of_keys_are_hidden():
    text = rf"free in C:\Users\Zoë Player\.twinrun, /home/ann/x and C:/users/Bob/y; SHA256:{'a' * 43}; me, memory"
    assert without(text, ["me"]) == (
        r"free in C:\Users\<hidden>\.twinrun, /home/<hidden>/x and C:/users/<hidden>/y; <hidden>; <hidden>, memory"
    )


@pytest.mark.parametrize(
    ("text", "private", "shown"),
    [
        (r"denied: 'C:\\Users\\Ann\\a.sav'", [], r"denied: 'C:\\Users\\<hidden>\\a.sav'"),
        ("no http://me:hunter2@10.0.0.1/x here", ["http://me:hunter2@10.0.0.1/x"], "no <hidden> here"),
        ("in /home/ann/merger/probe.yaml", ["/home/ann/merger"], "in <hidden>/probe.yaml"),
        ("to 10.20.30.1", ["1"], "to <hidden>"),
        ("ran db -pswordfish", ["swordfish"], "ran db -p<hidden>"),
        (r"no 'D:\\merger\\x', D:\merger", ["D:/merger"], r"no '<hidden>\\x', <hidden>"),
        ("to 2001:db8::7 and fe80:0:0:0:1:2:3:4", [], "to <hidden> and <hidden>"),
        ("Game::add, Add::face2 at 09:30:15", [], "Game::add, Add::face2 at 09:30:15"),
    ],
)
def test_what_is_private_is_hidden_whole_however_a_message_spells_it(text, private, shown):
    assert without(text, private) == shown


def test_the_report_leaves_out_a_variable_in_the_name_of_a_place(lab):
    probe = lab.probe("vars: {key: none}\ncommand: [/bin/true]\nhooks: {h: 'open_${key}'}")
    shown = lab.cli("doctor", probe, "--set", "key=swordfish", "--report", "bug.txt", status=1).stdout
    assert "swordfish" in shown
    assert "swordfish" not in (lab.folder / "bug.txt").read_text()
