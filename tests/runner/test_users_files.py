"""twinrun never destroys the only copy of anything, and all that the probe names ends as it began."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import twinrun
from twinrun import folders
from twinrun.errors import UsageError


def probe(lab, script, keys="outputs: out"):
    (lab.folder / "game").mkdir(exist_ok=True)
    return lab.probe(f"command: [sh, -c, {json.dumps(script)}]\ndirectory: {lab.folder}/game\n{keys}")


def files(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()
    }


def displaced():
    return sorted(files(folders.state() / "displaced").values())


@pytest.mark.parametrize("pruning", ["rm -f out/*", "rm -rf out; mkdir out", "find . -type f -delete"])
def test_a_program_that_prunes_its_folder_meets_no_original(lab, guest, pruning):
    save = lab.write("game/out/mine.sav", "precious")
    before = save.stat()
    capture = twinrun.run(probe(lab, f"{pruning}; echo new > out/result"), guest=guest).capture
    assert list(capture.outputs) == ["out/result"]
    assert files(lab.folder / "game") == {"out/mine.sav": "precious"}
    assert (save.stat().st_ino, save.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


@pytest.mark.parametrize("link", ["mkdir out; echo x > out/a; ln -s {0} out/assets", "ln -s {0} out"])
@pytest.mark.parametrize("own", [False, True])
def test_a_link_that_the_program_makes_is_not_followed(lab, link, own):
    photos = lab.write("photos/a.jpg", "precious").parent
    script = link.format(photos)
    path = lab.probe(f"command: [sh, -c, '{script}']\noutputs: out") if own else probe(lab, script)
    result = twinrun.run(path)
    assert files(photos) == {"a.jpg": "precious"}
    assert list(result.capture.shapes.values()) == [f"link to {photos}"]
    assert not any(each.is_symlink() or each.name == "a.jpg" for each in result.capture.folder.rglob("*"))
    assert not list(lab.folder.glob("game/*"))
    if link.startswith("ln"):
        assert "the output out is a link" in result.faults[0]


def test_a_folder_of_saves_that_the_user_has_linked_elsewhere_still_works(lab):
    saves = lab.write("other disk/auto.sav", "precious").parent
    path = probe(lab, "echo new > saves/auto.sav; rm saves", "outputs: saves/auto.sav")
    (lab.folder / "game/saves").symlink_to(saves)
    assert twinrun.run(path).capture.output("saves/auto.sav").read_text() == "new\n"
    assert files(saves) == {"auto.sav": "precious"}
    assert (lab.folder / "game/saves").readlink() == saves


def test_a_protected_link_does_not_let_the_program_change_what_it_leads_to(lab):
    settings = lab.write("dotfiles/ini", "mine")
    path = probe(lab, "cat ini; echo changed > ini", "protect: ini")
    (lab.folder / "game/ini").symlink_to(settings)
    assert twinrun.run(path).capture.output("stdout").read_text() == "mine"
    assert (settings.read_text(), (lab.folder / "game/ini").readlink()) == ("mine", settings)


@pytest.mark.parametrize("command", [["run"], ["check", "--runs", "2"]])
def test_a_game_saved_during_a_run_is_kept_and_the_user_is_told_where(lab, guest, command):
    lab.write("game/saves/old.sav", "old")
    path = probe(lab, "echo mine > saves/new.sav; echo x", "protect: saves/*")
    said = lab.cli(*command, path, "--guest", guest).stderr
    (notice,) = (line for line in said.splitlines() if "game/saves/new.sav" in line)
    assert Path(notice.partition("moved to ")[2]).read_text() == "mine\n"
    assert files(lab.folder / "game") == {"saves/old.sav": "old"}


def test_what_the_capture_has_and_copies_that_were_left_alone_are_not_kept_again(lab):
    lab.write("game/ini", "settings")
    lab.write("start", "input")
    twinrun.run(probe(lab, "echo new > out", "outputs: out\nprotect: ini\ninputs: start"))
    assert (files(lab.folder / "game"), displaced()) == ({"ini": "settings"}, [])


@pytest.mark.parametrize("renaming", ["mkdir out; mv notes/a out/a; echo more >> out/a", "mv notes out"])
def test_what_the_program_renames_into_an_output_gets_its_name_back(lab, renaming):
    lab.write("game/notes/a", "precious")
    twinrun.run(probe(lab, renaming))
    ((name, text),) = files(lab.folder / "game").items()
    assert (name, text[:8]) == ("notes/a", "precious")


def test_an_older_file_that_must_make_way_for_an_original_is_kept_although_the_capture_has_it(lab):
    lab.write("game/out", "precious")
    lab.write("game/notes", "older")
    twinrun.run(probe(lab, "mv notes out; echo new > notes"))
    assert (files(lab.folder / "game"), displaced()) == ({"out": "precious", "notes": "new\n"}, ["older"])


def test_a_file_that_the_program_moves_into_twinruns_own_folder_is_kept(lab):
    save = lab.write("save", "precious")
    twinrun.run(lab.probe(f"command: [sh, -c, 'mv {save} .; echo x > litter; echo x']"))
    assert displaced() == ["precious"]


def test_an_original_that_cannot_go_back_is_an_error_that_says_where_it_waits(lab):
    save = lab.write("game/out/mine.sav", "precious")
    path = probe(lab, "mount -t tmpfs -o ro none out")
    command = ["unshare", "--map-root-user", "--mount", sys.executable, "-m", "twinrun", "run", path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    (waiting,) = folders.state().glob("aside/*mine.sav")
    assert (done.returncode, waiting.read_text()) == (2, "precious")
    assert f"Cannot put back {save}, whose contents are in {waiting}" in done.stderr
    twinrun.run(lab.probe("command: [echo, x]"))
    assert save.read_text() == "precious"


def test_an_original_that_changed_while_it_waited_is_an_error(lab):
    save = lab.write("game/out/mine.sav", "precious")
    os.link(save, lab.folder / "game/twin")
    with pytest.raises(UsageError, match=f"{save} is back, but something changed it"):
        twinrun.run(probe(lab, "echo more >> twin; echo new > out/result"))
    assert (save.read_text(), displaced()) == ("preciousmore\n", ["new\n"])


@pytest.mark.parametrize(
    "second",
    [
        "directory: {game}\noutputs: saves/out.sav",
        "directory: {game}/saves\noutputs: out.sav",
        "directory: {game}/..\noutputs: game/saves/out.sav",
        "directory: {game}/../alias\noutputs: saves/out.sav",
        "outputs: ['{game}/saves/*.sav']",
    ],
)
def test_a_directory_has_one_run_at_a_time_whichever_runner_asks(lab, second):
    save = lab.write("game/saves/out.sav", "precious")
    game, started, go = lab.folder / "game", lab.folder / "started", lab.folder / "go"
    (lab.folder / "alias").symlink_to(game)
    script = f"echo first > {save}; touch {started}; until [ -e {go} ]; do sleep 0.02; done"
    first = lab.start("run", probe(lab, script, "outputs: saves/out.sav"), "--json")
    while not started.exists():
        assert first.poll() is None
        time.sleep(0.02)
    other = lab.write("other.yaml", f"command: [sh, -c, 'echo second > {save}']\n{second.format(game=game)}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TWINRUN_HOME", f"{os.environ['TWINRUN_HOME']}-other")
        capture = twinrun.run(
            other, progress=lambda text: "waiting for another run" in text and go.touch()
        ).capture
    (folder,) = json.loads(first.communicate()[0])["captures"]
    assert twinrun.open_capture(folder).output("saves/out.sav").read_text() == "first\n"
    assert capture.output(*capture.outputs).read_text() == "second\n"
    assert files(game) == {"saves/out.sav": "precious"}


def test_what_a_runner_of_0_2_0_left_set_aside_is_put_back(lab):
    game = lab.folder / "game"
    journal = Path(__file__).with_name("journal-0.2.0.json").read_text().replace("/games/game", str(game))
    (folders.state() / "aside").mkdir()
    (folders.state() / "aside/journal.json").write_text(journal)
    left = {
        "auto.sav.twinrun-aside": "precious",
        "auto.sav": "played since",
        "ini.twinrun-aside": "settings",
        "ini": "settings",
        "named.sav": "saved since",
    }
    for name, text in left.items():
        lab.write(f"game/{name}", text)
    twinrun.run(lab.probe("command: [echo, x]"))
    assert files(game) == {"auto.sav": "precious", "ini": "settings", "named.sav": "saved since"}
    assert displaced() == ["played since"]
    assert not list(folders.state().glob("aside/*"))


def test_a_hunt_keeps_what_appears_in_an_output_folder_although_its_trials_are_no_evidence(lab):
    once = lab.folder / "once"
    script = f"mkdir out; echo x > out/a; [ -e {once} ] || echo mine > out/mine.sav; touch {once}"
    twinrun.hunt(probe(lab, script))
    assert "mine\n" in files(folders.state() / "trials").values()
