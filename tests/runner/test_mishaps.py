"""The promise about the user's files holds when a guest goes down, a disk is away or a folder is closed."""

import errno
import json
import os
import stat
import subprocess
import sys
import time

import pytest

import twinrun
from twinrun import folders
from twinrun.runner.files import aside, patterns, put_back, room, unfinished
from twinrun.runner.job import RefusedError


def probe(lab, script, keys):
    (lab.folder / "game").mkdir(exist_ok=True)
    return lab.probe(f"command: [sh, -c, {json.dumps(script)}]\ndirectory: {lab.folder}/game\n{keys}")


def files(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()
    }


def with_own_mounts(script):
    """Run a script that may mount disks. In it, "$@" is twinrun."""
    twinrun = [sys.executable, "-m", "twinrun"]
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *twinrun]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def go_down_during_a_run(home, game, output):
    """Leave things as a guest does that loses power while the program runs."""
    home.mkdir(exist_ok=True)
    aside.set_aside(home, aside.Named(game, [patterns.resolve(output, game)], [], [], [home]))


def test_a_folder_that_a_protecting_glob_matches_is_protected_whole(lab):
    lab.write("game/saves/campaign/one.sav", "precious")
    path = probe(lab, "cat saves/campaign/*; rm -rf saves/*", "protect: saves/*")
    assert twinrun.run(path).capture.output("stdout").read_text() == "precious"
    assert files(lab.folder / "game") == {"saves/campaign/one.sav": "precious"}


def test_the_mode_of_a_folder_far_above_the_directory_is_not_twinruns_to_undo(lab):
    game = lab.write("me/games/game/out", "precious").parent
    script = f"chmod 711 {lab.folder}/me . ; echo x > out"
    before = game.stat().st_mode
    twinrun.run(lab.probe(f"command: [sh, -c, '{script}']\ndirectory: {game}\noutputs: out"))
    assert (stat.S_IMODE((lab.folder / "me").stat().st_mode), game.stat().st_mode) == (0o711, before)


def test_a_file_that_cannot_leave_another_disk_does_not_block_later_runs(lab):
    path = probe(lab, "cat ini", "protect: ini")
    mount = "mount -t tmpfs none game && echo mine > game/ini && mount -o remount,ro,bind game"
    done = with_own_mounts(f'{mount} && "$@" run {path}')
    assert "Read-only file system" in done.stderr
    assert "Cannot put back" not in done.stderr
    assert not list(folders.state().glob("aside/*"))


def test_originals_are_not_put_where_a_disk_that_is_away_would_hide_them(lab):
    (lab.folder / "game").mkdir()
    (lab.folder / "disk").mkdir()
    other = lab.write("other.yaml", "command: [echo, x]")
    crash = lab.write(
        "crash.py",
        "from pathlib import Path\nfrom twinrun import folders\nfrom twinrun.runner.files import aside, patterns\n"
        "game = Path('game').absolute()\n"
        "aside.set_aside(folders.state(), aside.Named(game, [patterns.resolve('out', game)], [], [], []))",
    )
    done = with_own_mounts(
        "mount -t tmpfs none disk && mount --bind disk game && echo precious > game/out && "
        f'{sys.executable} {crash} && umount game; "$@" run {other} >&2; '
        f'mount --bind disk game; "$@" run {other} >&2; cat game/out'
    )
    assert f"The disk at {lab.folder}/game is not mounted" in done.stderr
    assert (done.stdout, files(lab.folder / "game")) == ("precious\n", {})


def test_an_original_that_the_user_has_moved_back_is_not_called_lost(lab):
    save = lab.write("game/out", "precious")
    go_down_during_a_run(folders.state(), save.parent, "out")
    next(folders.state().glob("aside/*-out")).rename(save)
    twinrun.run(lab.probe("command: [echo, x]"))
    assert save.read_text() == "precious"


def test_the_user_hears_where_originals_went_back_since_the_folder_may_have_moved(lab, caplog):
    save = lab.write("game/out", "precious")
    go_down_during_a_run(folders.state(), save.parent, "out")
    save.parent.rename(lab.folder / "renamed")
    twinrun.run(lab.probe("command: [echo, x]"))
    assert f"{save} is back" in caplog.text
    assert save.read_text() == "precious"


def test_another_runner_first_puts_back_what_a_guest_that_went_down_left(lab, caplog):
    save = lab.write("game/out", "precious")
    go_down_during_a_run(lab.folder / "other home", save.parent, "out")
    save.write_text("left over")
    assert twinrun.run(probe(lab, "cat out", "")).capture.output("stdout").read_text() == "precious"
    assert list(files(lab.folder / "other home/displaced").values()) == ["left over"]
    assert "other home/displaced" in caplog.text
    assert not unfinished.sign_of(lab.folder / "other home").exists()


def test_what_another_users_runner_left_is_named_and_not_touched(lab, monkeypatch):
    save = lab.write("game/out", "precious")
    home = lab.folder / "other home"
    go_down_during_a_run(home, save.parent, "out")
    monkeypatch.setattr(os, "geteuid", lambda: save.parent.stat().st_uid + 1)
    left = unfinished.first_among([save.parent])
    unfinished.sign_of(home).unlink()
    with pytest.raises(RefusedError, match=f"wait in {home}, which may be another user's"):
        put_back.recover_for(left, folders.state(), pytest.fail)
    assert not save.exists()


def test_an_unfinished_run_elsewhere_is_left_alone(lab):
    save = lab.write("elsewhere/out", "precious")
    home = lab.folder / "other home"
    go_down_during_a_run(home, save.parent, "out")
    twinrun.run(probe(lab, "echo x > out", "outputs: out"))
    unfinished.sign_of(home).unlink()
    assert not save.exists()


def test_a_run_that_waits_does_not_follow_a_link_that_the_run_before_it_made(lab, monkeypatch):
    photos = lab.write("photos/a.jpg", "precious").parent
    started, go = lab.folder / "started", lab.folder / "go"
    script = f"ln -s {photos} out; touch {started}; until [ -e {go} ]; do sleep 0.02; done"
    first = lab.start("run", probe(lab, script, "outputs: out"))
    while not started.exists():
        assert first.poll() is None
        time.sleep(0.02)
    monkeypatch.setenv("TWINRUN_HOME", f"{os.environ['TWINRUN_HOME']}-other")
    script = f"mkdir out; cat {photos}/a.jpg > out/a"
    second = lab.write(
        "second.yaml", f"command: [sh, -c, '{script}']\ndirectory: {lab.folder}/game\noutputs: out"
    )
    result = twinrun.run(second, progress=lambda text: "waiting for another run" in text and go.touch())
    first.communicate()
    assert result.capture.output("out/a").read_text() == "precious"
    assert not list(lab.folder.glob("game/*"))


@pytest.mark.parametrize(("writing", "keys"), [("> out", "outputs: out"), ("", "")])
def test_an_output_that_ends_at_the_limit_on_file_size_gives_no_verdict(lab, writing, keys):
    path = probe(lab, f"head -c 8000000 /dev/zero {writing}; true", keys)
    command = ["prlimit", "--fsize=3000000", sys.executable, "-m", "twinrun", "check", path, "--runs", "2"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 3, done.stdout + done.stderr
    assert "limit on file size" in done.stderr


def test_odd_names_and_read_only_files_end_as_they_began(lab, guest):
    names = [os.fsdecode(b"caf\xe9"), "two\nlines", "-rf", "é" * 127, "a\\b", " "]
    for name in names:
        lab.write(f"game/out/{name}", "precious").chmod(0o444)
        lab.write(f"game/kept/{name}", "precious").chmod(0o444)
    before = files(lab.folder / "game")
    script = 'for f in kept/*; do chmod u+w "$f"; echo new > "$f"; cp "$f" out/; echo newer > "$f"; done'
    done = lab.cli("run", probe(lab, script, "outputs: out\nprotect: kept"), "--guest", guest)
    assert files(lab.folder / "game") == before
    assert done.stderr.count("may be yours") == len(names)


def test_a_quota_that_is_used_up_at_the_end_of_a_run_is_a_failure(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))

    monkeypatch.setattr(
        os, "posix_fallocate", refuse
    )  # Only the machine's administrator can set a real quota.
    with pytest.raises(OSError, match=f"quota exceeded: '{tmp_path}'"), room.watched([tmp_path]):
        pass
    assert not list(tmp_path.iterdir())
