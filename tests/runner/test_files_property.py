"""Random folders, random programs and a kill at any step: nothing is lost, and what the probe names is as it was."""

import glob
import hashlib
import itertools
import os
import random
import shutil
import signal
import stat
import sys
import tempfile
import time
import traceback
from pathlib import Path

import pytest

from twinrun.runner.blobs import blob_path
from twinrun.runner.files import displaced, provenance, put_back, unfinished
from twinrun.runner.files.workspace import Workspace

FOLDERS = ["out", "out/deep", "saves", "data", "other"]
NAMES = ["a.sav", "b.sav", "ini", ".hidden", "[1].sav"]
OUTPUTS = ["out", "*.sav", "saves/*.sav", "saves/a.sav", "out/**", "*/b.sav", "[1].sav"]
PROTECTED = ["ini", "saves", "saves/*", "out/deep"]
INPUTS = ["a.sav", "saves/b.sav", "new/folder/input"]
STEPS = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "os.symlink", "os.utime", "open"}
"""The audit events before which a runner can be killed."""
INPUT = b"the input"

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def tree(top):
    """Describe all below a folder, without following a link."""
    found = {}
    for parent, folders, files in os.walk(top):
        for path in (Path(parent, name) for name in folders + files):
            status = path.lstat()
            mode = stat.S_IMODE(status.st_mode)
            if path.is_symlink():
                found[path] = ("link", str(path.readlink()))
            elif path.is_dir():
                found[path] = ("folder", mode)
            else:
                found[path] = ("file", path.read_bytes(), mode, status.st_mtime_ns)
    return found


def contents(*tops):
    return {each[1] for top in tops for each in tree(top).values() if each[0] == "file"}


class Case:
    def __init__(self, seed, folder, home):
        self.random, self.home = random.Random(seed), home
        self.game, self.photos, self.capture = folder / "game", folder / "photos", folder / "store/capture"
        self.left = folder / "left"
        """Lists the contents that were in the folder when the program ended."""
        self._numbers = itertools.count()
        for each in (self.game, self.photos, self.capture, home / "blobs"):
            each.mkdir(parents=True)
        self.write(self.photos / "a.sav")
        for name in FOLDERS:
            if self.random.random() < 0.8:
                (self.game / name).mkdir(self.random.choice([0o755, 0o700]), parents=True, exist_ok=True)
        for _ in range(14):
            path = self.some_path(NAMES)
            if not os.path.lexists(path):
                self.random.choice([self.write, self.write, self.write, self.link])(path)
        digest = hashlib.sha256(INPUT).hexdigest()
        blob_path(home, digest).write_bytes(INPUT)
        self.workload = {
            "directory": str(self.game),
            "outputs": self.random.sample(OUTPUTS, 2),
            "protect": self.random.sample(PROTECTED, self.random.randrange(3)),
            "inputs": [{"path": self.random.choice(INPUTS), "sha256": digest, "executable": False}],
        }
        self.before, self.photos_before = tree(self.game), tree(self.photos)
        # The clock that stamps files must tick between the user's work and the run.
        worked = provenance.mark_time(folder / "clock")
        while provenance.mark_time(folder / "clock") == worked:
            time.sleep(0.001)

    def some_path(self, names):
        folders = [self.game, *sorted(path for path, each in tree(self.game).items() if each[0] == "folder")]
        return self.random.choice(folders) / self.random.choice(names)

    def write(self, path):
        path.write_text(f"content {next(self._numbers)}")
        path.chmod(self.random.choice([0o644, 0o600, 0o755]))

    def link(self, path):
        # A link of the user's that the probe names outright stands for its folder, so `ini` leads to none.
        targets = [self.photos / "a.sav", Path("nowhere")]
        if path.name in (".hidden", "out", "saves", "deep"):
            targets.append(self.photos)
        path.symlink_to(self.random.choice(targets))

    def delete(self, path):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)

    def act(self):
        """Do one thing that a program might. Like a real one, it meets only what is in its directory."""
        existing = sorted(tree(self.game))
        old = self.random.choice(existing) if existing else self.game / "nothing"
        new = self.some_path([*NAMES, "out", "saves", "deep"])
        match self.random.choice(
            ["write", "write", "write", "rename", "rename", *["link", "hard", "prune", "mkdir", "mode"]]
        ):
            case "write":
                self.delete(new)
                self.write(new)
            case "rename":
                old.rename(new)
            case "link":
                self.delete(new)
                self.link(new)
            case "hard":
                os.link(old, new, follow_symlinks=False)
            case "prune":
                self.delete(old)
            case "mkdir":
                new.mkdir()
            case "mode" if old.is_dir() and not old.is_symlink():
                old.chmod(0o750)

    def run(self, kill_at):
        """Take the run in a child that is killed before its step of that number. Return whether it was."""

        def work(pause):
            workspace = Workspace(self.workload, self.home, None, self.capture)
            with workspace.laid(pytest.fail) as outputs:
                pause(True)
                for _ in range(self.random.randrange(12)):
                    try:
                        self.act()
                    except OSError:
                        continue
                self.left.write_bytes(b"\n".join(contents(self.game)))
                pause(False)
                outputs.collect(self.capture / "outputs")

        return in_child(work, kill_at)

    def recover(self, kill_at, *, late):
        return in_child(lambda _: put_back.recover(self.home, pytest.fail, late=late), kill_at)

    def named(self):
        """Return the user's files and links that the probe names, by the standard library's rules."""
        paths = {self.game / each["path"] for each in self.workload["inputs"]}
        for pattern in self.workload["outputs"] + self.workload["protect"]:
            paths |= {self.game / name for name in glob.glob(pattern, root_dir=self.game, recursive=True)}  # noqa: PTH207
            paths |= {path for path in tree(self.game) if path.is_relative_to(self.game / pattern)}
        return {path for path, each in tree(self.game).items() if path in paths and each[0] != "folder"}


def in_child(work, kill_at):
    child = os.fork()
    if child == 0:
        steps, paused = itertools.count(), []

        def audit(event, _):
            if event in STEPS and not any(paused[-1:]) and next(steps) == kill_at:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(audit)
            work(paused.append)
        except BaseException:
            paused.append(True)
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


@pytest.fixture(autouse=True)
def own_signs(tmp_path_factory, monkeypatch):
    """Reading a sign counts as a step, so those of other tests would move the moment of each kill."""
    folder = tmp_path_factory.mktemp("signs")
    monkeypatch.setattr(unfinished, "_folder", lambda: folder)


@pytest.fixture(params=["one file system", "two file systems"])
def homes(request, tmp_path):
    if request.param == "one file system":
        yield tmp_path / "homes"
        return
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        assert Path(other).stat().st_dev != tmp_path.stat().st_dev
        yield Path(other)


def check(seed, folder, home, kill_at):
    case = Case(seed, folder, home)
    named = case.named()
    killed = case.run(kill_at)
    chance = random.Random(f"{seed} {kill_at}")
    late = killed and chance.random() < 0.5
    if killed:
        case.recover(chance.randrange(40), late=late)
        case.recover(None, late=late)
    where = f"seed {seed}, killed at {kill_at}, {case.workload}"
    after = tree(case.game)
    assert {path: after.get(path) for path in named} == {path: case.before[path] for path in named}, where
    assert tree(case.photos) == case.photos_before, where
    assert not list(home.glob("aside/*")), where
    assert not [path for path in after if "twinrun" in path.name], where
    assert not any(each[0] == "link" for each in tree(case.capture).values()), where
    # Nothing that the program left is destroyed, unless the user has it elsewhere.
    users = {each[1] for each in case.before.values() if each[0] == "file"}
    left = set(case.left.read_bytes().splitlines()) if case.left.exists() else users
    assert left - {INPUT} <= contents(case.game, case.photos, case.capture, home / "displaced"), where
    told = " ".join(displaced.notices(home))
    assert all(str(path) in told for path in home.glob("displaced/*/[!.]*")), where
    if not late:
        # Where the probe looks, nothing is new. Only a file of the user's may have got a new name there.
        for path in case.named() - named:
            assert after[path][0] == "link" or after[path][1] in users, f"{path}, {where}"
    return killed


def test_random_programs_lose_nothing_whenever_the_runner_is_killed(tmp_path, homes):
    seeds = range(int(os.environ.get("TWINRUN_TEST_SEEDS", "80")))
    moments = [random.Random(seed).randrange(150) if seed % 3 else None for seed in seeds]
    killed = [check(seed, tmp_path / str(seed), homes / str(seed), moments[seed]) for seed in seeds]
    assert len(seeds) / 5 < sum(killed) < len(seeds)


def test_one_run_is_killed_at_each_of_its_steps_in_turn(tmp_path, homes):
    step = 0
    while check(7, tmp_path / str(step), homes / str(step), step):
        step += 1
    assert step > 30
