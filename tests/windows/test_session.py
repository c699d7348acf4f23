import random
import shlex
import subprocess
from pathlib import Path

import pytest

pytestmark = [pytest.mark.windows, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def relay(rig, bench):
    rig.put(bench, {"relayed.py": Path(__file__).with_name("programs") / "relayed.py"})
    return f'cd "{bench}" && python relayed.py'


def test_bytes_cross_the_relay_unchanged_to_a_process_with_a_console(rig, bench, relay):
    data = random.Random(0).randbytes(1_000_000)
    done = rig.cmd(f"{relay} echo", data)
    assert (done.returncode, done.stderr) == (5, b"")
    assert done.stdout == data
    assert rig.read(f"{bench}/echo.note") == b"console=True key=False"


def test_a_desktop_side_that_cannot_start_says_why(rig, relay):
    done = rig.cmd(f"{relay} broken")
    assert (done.returncode, done.stdout, done.stderr.strip()) == (1, b"", b"cannot start")


def test_the_desktop_side_outlives_a_dropped_connection(rig, bench, relay):
    with subprocess.Popen(rig.ssh(rig.host, f"{relay} dropped"), stdin=-1, stdout=-1, bufsize=0) as ssh:
        ssh.stdin.write(b"!")
        assert ssh.stdout.read(1) == b"!"
        ssh.kill()
    note = shlex.quote(f"/{bench}/dropped.note")
    assert rig.admin(f"until test -s {note}; do sleep 0.5; done; cat {note}") == b"finished alone"


def test_from_session_0_the_registered_task_starts_the_desktop_side(rig, bench):
    def through_the_task():
        import subprocess
        import sys
        from pathlib import Path
        from xml.etree import ElementTree

        from twinrun.runner.windows import session, task

        # Wine has no session 0, and its scheduler stores a task without its command.
        def run_as_the_scheduler_would():
            assert (Path("C:/windows/system32/tasks") / task.NAME).exists()
            stored = ElementTree.parse(next(Path("home-task").rglob("task.xml")))
            command, arguments = (stored.findtext(f".//{{*}}{tag}") for tag in ("Command", "Arguments"))
            subprocess.Popen(f'"{command}" {arguments}', cwd="C:/windows/system32")

        session.session_id, task.run = lambda: 0, run_as_the_scheduler_would
        desktop_side = "from twinrun.runner.windows import session; session.connect(); raise SystemExit(9)"
        code = session.relay([sys.executable, "-c", desktop_side], "home-task")
        session.remove_task()
        return code, (Path("C:/windows/system32/tasks") / task.NAME).exists()

    assert rig.call(bench, through_the_task) == (9, False)
