"""A run that no controller fetches may hold the only copy of a file from the user's folders."""

import os
import time

import pytest

import twinrun
from twinrun.errors import UsageError
from twinrun.guests import registry
from twinrun.guests.session import Session


@pytest.fixture
def guest_home(ssh_guest, shared_sshd):
    return shared_sshd.home / registry.find(ssh_guest).folder / "runner-home"


def leave_unfetched(lab, guest, probe):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Session, "forget", lambda *_: None)
        twinrun.run(lab.probe(probe), guest=guest)


def in_the_users_folder(lab):
    (lab.folder / "game").mkdir()
    return f"command: [sh, -c, 'echo mine > a.sav']\ndirectory: {lab.folder}/game\noutputs: '*.sav'"


def displaced(home):
    return [path.read_text() for path in home.glob("displaced/**/*") if path.is_file()]


def test_after_two_weeks_its_outputs_are_displaced_and_not_deleted(lab, ssh_guest, guest_home, caplog):
    leave_unfetched(lab, ssh_guest, in_the_users_folder(lab))
    (run,) = guest_home.glob("spool/*")
    long_ago = time.time() - 15 * 86400
    os.utime(run, (long_ago, long_ago))
    twinrun.run(lab.probe("command: [echo, x]"), guest=ssh_guest)
    assert (run.exists(), displaced(guest_home)) == (False, ["mine\n"])
    assert "never fetched" in caplog.text


def test_it_keeps_the_guest_from_being_removed(lab, ssh_guest, guest_home):
    leave_unfetched(lab, ssh_guest, in_the_users_folder(lab))
    with pytest.raises(UsageError, match="Files that may be yours"):
        twinrun.remove_guest(ssh_guest)
    assert displaced(guest_home) == ["mine\n"]


def test_a_run_in_twinruns_own_folder_has_nothing_of_the_users(lab, ssh_guest, guest_home):
    leave_unfetched(lab, ssh_guest, "command: [sh, -c, 'echo x > out']\noutputs: out")
    assert list(guest_home.glob("spool/*/outputs/out"))
    twinrun.remove_guest(ssh_guest)
    assert not guest_home.exists()
