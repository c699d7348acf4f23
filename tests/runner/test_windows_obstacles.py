"""What only real Windows does, against small imitations of its documented behaviour."""

from pathlib import Path

import pytest

from twinrun.guests.protection import obstacles
from twinrun.runner.files import patterns, redirected
from twinrun.runner.files.aside import Named
from twinrun.runner.job import RefusedError
from twinrun.runner.windows.focus_holder import FocusHolder
from twinrun.runner.windows.task_result import failure_in


def listing(last_result):
    """Return what a German `schtasks /Query /V /FO CSV` prints, whose command is not escaped."""
    return (
        '"Hostname","Aufgabenname","Nächste Laufzeit","Status","Anmeldemodus","Letzte Laufzeit","Letztes Ergebnis"\n'
        f'"VM","\\twinrun","N/A","Bereit","Nur interaktiv","02.01.2027 09:00:00","{last_result}","me","pythonw "a, b""\n'
    )


@pytest.mark.parametrize("last_result", [0, 267009, 267011])
def test_a_task_that_runs_or_has_yet_to_run_has_not_failed(last_result):
    assert failure_in(listing(last_result)) is None


@pytest.mark.parametrize(
    ("last_result", "said"),
    [
        (-2147023651, "0x800704dd: the user is not logged on"),
        (-2147024894, "0x80070002: pythonw.exe was not found"),
        (-2147020345, "0x800711c7: Smart App Control"),
        (-2147024671, "0x800700e1: a virus scanner"),
        (1, "0x1: look for the task"),
    ],
)
def test_a_task_that_failed_is_reported_with_its_own_result(last_result, said):
    assert said in failure_in(listing(last_result))


def defender_log(*paths):
    event = (
        "<Event xmlns='http://schemas.microsoft.com/win/2004/08/events/event'><System><EventID>1116</EventID></System>"
        "<EventData><Data Name='Threat Name'>HackTool:Win32/Test</Data><Data Name='Unused'></Data>"
        "<Data Name='Path'>file:_{}</Data></EventData></Event>"
    )
    return f"<Events>{''.join(map(event.format, paths))}</Events>"


def test_defender_is_named_only_for_a_file_of_twinruns():
    theirs, ours = (
        r"C:\Users\me\Downloads\x.exe",
        r"C:\Users\me\.twinrun\runner-home\frida\frida-helper-x86.exe",
    )
    assert obstacles(0, defender_log(theirs), "C:/runner") == obstacles(None, "", "C:/runner") == []
    (found,) = obstacles(0, defender_log(theirs, ours), "C:/runner")
    assert (found.name, found.found) == ("Defender", f"it reported {ours} as HackTool:Win32/Test")
    assert "add C:/runner to the exclusions" in found.fix


def test_smart_app_control_is_named_when_it_is_on_and_not_while_it_only_evaluates():
    assert [found.name for found in obstacles(1, "", "C:/runner")] == ["Smart App Control"]
    assert obstacles(2, "", "C:/runner") == []


@pytest.mark.parametrize(
    ("holder", "name", "remedy"),
    [
        (
            FocusHolder("powershell.exe", True, False),
            "powershell.exe, which runs as an administrator",
            "close that",
        ),
        (FocusHolder("SearchHost.exe", False, False), "the Start screen", "Esc"),
        (FocusHolder("explorer.exe", False, True), "an open menu of explorer.exe", "Esc"),
    ],
)
def test_what_keeps_the_focus_is_named_with_its_remedy(holder, name, remedy):
    assert name in str(holder)
    assert remedy in holder.remedy()


def test_an_ordinary_window_in_front_is_no_obstacle():
    assert FocusHolder("notepad.exe", False, False).remedy() is None


@pytest.fixture
def game(tmp_path, monkeypatch):
    """A game's folder, whose copy in the VirtualStore has one save."""
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path / "Local"))
    folder = tmp_path / "Program Files" / "Game"
    folder.mkdir(parents=True)
    saves = Path(tmp_path, "Local", "VirtualStore", *folder.parts[1:], "Saves")
    saves.mkdir(parents=True)
    (saves / "auto.sav").write_text("stale")
    return folder


@pytest.mark.parametrize("text", ["Saves/auto.sav", "Saves/*.sav", "Saves", "**/*.sav"])
def test_a_copy_in_the_virtual_store_is_refused_however_the_probe_names_the_file(game, text):
    with pytest.raises(
        RefusedError, match=r"redirects the program from .*Game/Saves/auto\.sav to .*VirtualStore"
    ):
        redirected.require_no_redirected_copy([patterns.resolve(text, game)])


def naming(directory=None, written=(), protected=()):
    return Named(directory, list(written), list(protected), inputs=[], skipped=[])


def test_a_redirected_directory_is_refused_though_the_probe_names_no_file_in_it(game):
    with pytest.raises(RefusedError, match=r"redirects the program from .*Game/Saves/auto\.sav"):
        redirected.require_not_redirected(naming(game), watched=[])


def test_saves_that_cannot_be_protected_since_the_program_uses_their_copies_are_refused(game):
    saves = patterns.resolve("Saves", game, whole_folders=True)
    with pytest.raises(RefusedError, match="Your saves may be in"):
        redirected.require_not_redirected(naming(protected=[saves]), watched=[])


def test_the_copies_of_other_folders_and_files_are_let_be(game):
    other_save = patterns.resolve("Saves/other.sav", game)
    for named in (naming(game.with_name("Other")), naming(Path(game.anchor)), naming(written=[other_save])):
        assert redirected.require_not_redirected(named, watched=[]) is None


def test_a_folder_that_cannot_be_written_is_refused_with_the_remedy(game, monkeypatch):
    saves = [patterns.resolve("Saves/auto.sav", game)]
    redirected.require_writable(saves)
    assert list(game.iterdir()) == []

    def deny(path, **_):
        raise PermissionError(13, "Access is denied", str(path))

    monkeypatch.setattr(Path, "touch", deny)
    with pytest.raises(RefusedError, match=r"may not write in .*Game, where.*Copy the game"):
        redirected.require_writable(saves)
