import pytest

from twinrun.diagnosing import direct3d
from twinrun.diagnosing.doctor import doctor
from twinrun.guests import install

pytestmark = [pytest.mark.windows, pytest.mark.timeout(1800)]


@pytest.mark.long
def test_doctor_proves_a_windows_guest_by_playing_the_direct3d_stand_in(windows_guest):
    diagnosis = doctor(guest=windows_guest)
    assert diagnosis.healthy, diagnosis
    found = {item.name: item.found for item in diagnosis.items}
    assert list(found) == ["ssh", "python", "frida", "disk", "desktop", "direct3d", "stand-in"]
    assert found["stand-in"].endswith("through its Direct3D window")


@pytest.mark.usefixtures("rig")
@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("WINEDLLOVERRIDES: msvcr100=", "msvcr100.dll"),
        pytest.param("WINE_D3D_CONFIG: renderer=no3d", "absent", marks=pytest.mark.long),
    ],
)
def test_doctor_says_when_direct3d_cannot_run_and_plays_the_plain_window(
    windows_guest, monkeypatch, setting, said
):
    monkeypatch.setattr(direct3d, "TRIAL", f"{direct3d.TRIAL}env: {{{setting}}}")
    diagnosis = doctor(guest=windows_guest)
    assert diagnosis.healthy, diagnosis
    found = {item.name: item.found for item in diagnosis.items}
    assert said in found["direct3d"]
    assert found["stand-in"].endswith("through its window")


def test_set_up_in_a_folder_with_spaces_and_accents_is_undone_by_remove(windows_machine, rig_folder):
    guest = windows_machine.guest().model_copy(update={"folder": f"{rig_folder}/rûn ner", "python": None})

    def listing():
        return windows_machine.listing(rig_folder), windows_machine.listing(rig_folder.rpartition("/")[0])

    before = listing()
    found = install.setup(guest)
    assert set(found.missing) == {"runner", "wheels"}
    assert found.executable in found.python  # And not an alias, which may not start before someone logs on.
    assert listing() != before
    install.remove(guest.model_copy(update={"python": found.python}))
    assert listing() == before
