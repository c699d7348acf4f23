"""Whatever ends a run, no process is left and the user's files are as they were."""

import json
import signal
import time

import psutil
import pytest

import twinrun
from twinrun import folders
from twinrun.runner.files import aside, patterns

GAME = """
    directory: {game}
    command:
      - sh
      - -c
      - 'echo new | tee auto.sav extra.sav >> ini; setsid sleep 300 & echo $! $$ > {pids}; echo started; {end}'
    inputs: [{{from: start, to: mine.dat}}]
    outputs: ["*.sav"]
    protect: ini
    steps: [{{wait_output: started, timeout: 100}}]
    timeout: {timeout}"""
FILES = {"auto.sav": "precious", "mine.dat": "also precious", "ini": "settings"}


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Game:
    def __init__(self, lab):
        self.lab, self.folder, self.pids = lab, lab.folder / "game", lab.folder / "pids"
        lab.write("start", "input")
        for name, text in FILES.items():
            lab.write(f"game/{name}", text)

    def probe(self, end, timeout=100):
        return self.lab.probe(GAME.format(game=self.folder, pids=self.pids, end=end, timeout=timeout))

    def processes(self):
        eventually(lambda: self.pids.exists() and self.pids.read_text().endswith("\n"))
        return list(map(int, self.pids.read_text().split()))

    def is_clean(self):
        try:
            files = {path.name: path.read_text() for path in self.folder.iterdir()}
        except FileNotFoundError:
            return False
        return files == FILES and not any(map(psutil.pid_exists, self.processes()))


@pytest.fixture
def game(lab):
    return Game(lab)


@pytest.mark.parametrize(("end", "timeout"), [("exit", 1), ("kill -SEGV $$", 100), ("wait", 1)])
def test_after_an_exit_a_crash_or_a_time_out(game, guest, end, timeout):
    capture = twinrun.run(game.probe(end, timeout), guest=guest).capture
    assert capture.output("auto.sav").read_text() == "new\n"
    assert game.is_clean()


def test_after_ctrl_c(game, guest):
    controller = game.lab.start("run", game.probe("wait"), "--guest", guest)
    game.processes()
    controller.send_signal(signal.SIGINT)
    assert "Traceback" not in controller.communicate()[1]
    assert controller.returncode == 130
    assert game.is_clean()


@pytest.mark.parametrize("victim", ["controller", "runner"])
def test_after_kill_9(game, victim):
    controller = game.lab.start("run", game.probe("wait"))
    program = psutil.Process(game.processes()[1])
    runner = program.parent()
    if victim == "runner":
        psutil.Process(controller.pid).suspend()  # Or it would start the run again.
        runner.kill()
    else:
        controller.kill()
    eventually(game.is_clean)
    controller.kill()
    controller.communicate()


def test_after_the_guest_went_down_the_next_run_puts_files_back_and_loses_none_made_since(game):
    saves = patterns.resolve("*.sav", game.folder)
    aside.set_aside(folders.state(), aside.Named(game.folder, [saves], [], [], []))
    (game.folder / "auto.sav").write_text("played since")
    (game.folder / "named.sav").write_text("saved since")
    twinrun.run(game.lab.probe("command: [echo, x]"))
    assert (game.folder / "auto.sav").read_text() == "precious"
    assert (game.folder / "named.sav").read_text() == "saved since"
    assert [path.read_text() for path in folders.state().glob("displaced/*/*")] == ["played since"]


def test_an_output_outside_the_working_directory_is_never_an_earlier_runs(lab):
    save = lab.write("outside/save", "from yesterday")
    result = twinrun.run(lab.probe(f"command: [echo, x]\noutputs: [{json.dumps(str(save))}]"))
    assert result.faults == [f"the output {save} is missing"]
    assert save.read_text() == "from yesterday"


def test_a_run_outlives_a_dropped_connection_and_is_not_run_twice(lab, start_sshd, add_ssh_guest):
    server = start_sshd()
    count, go = lab.folder / "count", lab.folder / "go"
    probe = lab.probe(
        f"command: [sh, -c, 'echo >> {count}; until [ -e {go} ]; do sleep 0.02; done; echo done']"
    )
    controller = lab.start("run", probe, "--json", "--guest", add_ssh_guest("vm", server))
    eventually(count.exists)
    server.drop_connections()
    go.touch()
    (folder,) = json.loads(controller.communicate()[0])["captures"]
    assert twinrun.open_capture(folder).output("stdout").read_text() == "done\n"
    assert count.read_text() == "\n"
    assert len(list(lab.captures.glob("*/INCOMPLETE"))) == 1
