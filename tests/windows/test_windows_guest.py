import pytest

from twinrun.diagnosing import direct3d
from twinrun.diagnosing.doctor import doctor
from twinrun.guests import install, registry
from twinrun.progress import quiet
from twinrun.running.scheduler import Scheduler
from twinrun.standin.demo import lay_stand_in

pytestmark = [pytest.mark.windows, pytest.mark.timeout(3600)]


@pytest.mark.long
def test_doctor_proves_a_windows_guest_by_playing_the_direct3d_stand_in(windows_guest):
    diagnosis = doctor(guest=windows_guest)
    assert diagnosis.healthy, diagnosis
    found = {item.name: item.found for item in diagnosis.items}
    assert list(found) == ["ssh", "python", "frida", "disk", "desktop", "direct3d", "stand-in"]
    assert found["stand-in"].endswith("through its Direct3D window")


def lose_the_c_library(monkeypatch):
    """Has the Direct3D stand-in of `doctor`'s trial import a DLL that no machine has."""

    def lay(folder, *arguments, **options):
        lay_stand_in(folder, *arguments, **options)
        program = folder / "stand-in.exe"
        program.write_bytes(program.read_bytes().replace(b"msvcr100.dll", b"msvcr-no.dll"))

    monkeypatch.setattr(direct3d, "lay_stand_in", lay)


@pytest.mark.long
def test_doctor_says_when_direct3d_cannot_be_tried_and_plays_the_plain_window(windows_guest, monkeypatch):
    lose_the_c_library(monkeypatch)
    diagnosis = doctor(guest=windows_guest)
    assert diagnosis.healthy, diagnosis
    found = {item.name: item.found for item in diagnosis.items}
    assert "msvcr100.dll" in found["direct3d"]
    assert found["stand-in"].endswith("through its window")


@pytest.mark.long
@pytest.mark.usefixtures("rig")
def test_the_trial_tells_a_missing_device_from_a_missing_library(windows_guest, monkeypatch):
    monkeypatch.setattr(direct3d, "TRIAL", direct3d.TRIAL + "env: {WINE_D3D_CONFIG: renderer=no3d}")
    with Scheduler([registry.find(windows_guest)], "doctor") as scheduler:
        without_device = direct3d.direct3d_item(scheduler, quiet)
        lose_the_c_library(monkeypatch)
        without_library = direct3d.direct3d_item(scheduler, quiet)
    assert (without_device.found.split()[0], without_device.fix) == ("absent", None), without_library
    assert "msvcr100.dll" in without_library.found
    assert without_library.fix is None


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
