import shlex

import pytest

from twinrun.diagnosing.doctor import doctor
from twinrun.guests import install

pytestmark = [pytest.mark.windows, pytest.mark.timeout(1800)]


def test_doctor_proves_a_windows_guest_by_playing_the_stand_in(windows_guest):
    diagnosis = doctor(guest=windows_guest)
    assert diagnosis.healthy, diagnosis
    found = {item.name: item.found for item in diagnosis.items}
    assert list(found) == ["ssh", "python", "frida", "disk", "desktop", "stand-in"]
    assert found["stand-in"].endswith("through its window")


def test_set_up_in_a_folder_with_spaces_and_accents_is_undone_by_remove(rig, rig_folder):
    guest = rig.guest().model_copy(update={"folder": f"{rig_folder}/rûn ner"})
    listing = f"ls -A {shlex.quote(f'/{rig_folder}')} {shlex.quote(f'/{rig_folder}/..')}"
    before = rig.admin(listing)
    assert set(install.setup(guest).missing) == {"runner", "wheels"}
    assert rig.admin(listing) != before
    install.remove(guest)
    assert rig.admin(listing) == before
