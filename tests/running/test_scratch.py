"""What becomes of the captures of trial runs, and of outputs that came from the user's own folders."""

import json
import os
from pathlib import Path

import twinrun
from twinrun import folders
from twinrun.guests.session import Session


def in_users_folder(lab, script, more=""):
    (lab.folder / "game").mkdir(exist_ok=True)
    command = json.dumps(["sh", "-c", script])
    return lab.probe(f"command: {command}\ndirectory: {lab.folder}/game\noutputs: [auto.sav]\n{more}")


def kept_saves():
    return sorted(path.read_text() for path in (folders.state() / "trials").rglob("auto.sav"))


def test_a_hunt_keeps_a_save_that_was_made_over_a_named_output(lab, caplog):
    count = lab.folder / "count"
    script = f"echo >> {count}; echo auto > auto.sav; [ $(wc -l < {count}) != 2 ] || {{ echo mine > auto.sav; exit 1; }}"
    twinrun.hunt(in_users_folder(lab, script), runs=2)
    assert kept_saves() == ["auto\n", "mine\n"]
    assert str(folders.state() / "trials") in caplog.text


def test_doctor_keeps_what_its_trial_took_from_the_users_folder(lab, guest):
    hooks = "hooks: {late: {at: 'libnever.so!f', optional: true}}"
    twinrun.doctor(in_users_folder(lab, "echo mine > auto.sav", hooks), guest=guest)
    assert kept_saves() == ["mine\n"]


def test_a_hunt_in_a_folder_of_its_own_leaves_no_trials(lab, caplog):
    twinrun.hunt(lab.probe("command: [sh, -c, 'echo x > out']\noutputs: [out]"), runs=2)
    assert not list((folders.state() / "trials").iterdir())
    # The threads of an earlier test's SSH or Dask may still be logging.
    assert not [record for record in caplog.records if record.name == "twinrun"]


def test_a_users_output_is_on_the_disk_before_the_guest_forgets_it(lab, ssh_guest, monkeypatch):
    synced, synced_in_time = [], []
    fsync, forget = os.fsync, Session.forget

    def noting_fsync(descriptor):
        synced.append(Path(f"/proc/self/fd/{descriptor}").readlink())
        fsync(descriptor)

    def noting_forget(session, job):
        synced_in_time.extend(synced)
        forget(session, job)

    monkeypatch.setattr(os, "fsync", noting_fsync)
    monkeypatch.setattr(Session, "forget", noting_forget)
    capture = twinrun.run(in_users_folder(lab, "echo mine > auto.sav"), guest=ssh_guest).capture
    save = capture.output("auto.sav").resolve()
    assert {save, *save.parents[:3]} <= set(synced_in_time)
