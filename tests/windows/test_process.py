import struct
import subprocess
import threading

import lief
import pytest

import twinrun

pytestmark = [pytest.mark.windows, pytest.mark.timeout(900)]

FIRST = "hooks: {first: {at: first, fields: {value: arg0}, pin: {field: value, value: 41}}}\n"


def running(rig):
    return [line for line in rig.admin("ps ax").decode().splitlines() if "puppet" in line]


def test_a_crash_leaves_its_place_its_last_events_and_a_minidump_that_git_ignores(puppet, puppet_exe):
    capture = puppet("crash", "env: {WORD: swordfish}\nhooks: {fault: fault}").capture
    ending = capture.run.ending
    start = "the program crashed: exception 0xc0000005 (access violation) at puppet.exe+"
    assert (ending.how, ending.detail[: len(start)]) == ("crashed", start)
    binary = lief.PE.parse(puppet_exe.read_bytes())
    exports = {each.name: each.address for each in binary.get_export().entries}
    assert 0 <= int(ending.detail[len(start) :].partition(";")[0], 16) - exports["fault"] < 32
    assert capture.calls == {"fault": 1}

    data = (capture.folder / "private" / "crash.dmp").read_bytes()
    signature, _, count, directory = struct.unpack_from("<4sIII", data)
    streams = {kind: at for kind, _, at in struct.iter_unpack("<III", data[directory:][: 12 * count])}
    exception_stream = 6
    assert signature == b"MDMP"
    assert struct.unpack_from("<I", data, streams[exception_stream] + 8) == (0xC0000005,)
    assert b"swordfish" not in data.replace(b"\0", b"")


def test_a_fault_that_the_program_handles_is_no_crash_and_leaves_no_dump(puppet):
    capture = puppet("recover").capture
    assert capture.run.ending.how == "exited"
    assert not list(capture.folder.rglob("*.dmp"))


def test_without_the_crash_watch_the_exit_code_still_tells(puppet):
    result = puppet("crash", "env: {TWINRUN_CRASH_WATCH: off}")
    assert result.faults == ["the program crashed: exception 0xc0000005 (access violation)"]


def test_a_save_is_not_taken_while_it_is_open_and_its_rename_is_not_blocked(puppet):
    result = puppet("save", "outputs: game.*\nsteps: [{stop: true, quiet: 0.2}]")
    assert result.faults == []
    (name,) = result.capture.outputs
    assert result.capture.output(name).read_text() == "half whole"


def test_a_game_that_its_launcher_has_another_process_start_is_hooked_and_ended(rig, bench, puppet):
    """As with Steam, the command only asks, and the game is no descendant of it."""
    start = rig.ssh(rig.host, f'cd "{bench}" && puppet.exe broker')
    with subprocess.Popen(start, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as broker:
        watchdog = threading.Timer(600, broker.kill)
        watchdog.start()
        assert broker.stdout.readline().strip() == b"listening"
        keys = f"""
            command: [cmd.exe, /c, mkdir, '{bench.replace("/", chr(92))}\\asked']
            attach: PUPPET.exe
            steps: [{{wait_hook: first, count: 2}}, stop]
            {FIRST}"""
        result = puppet("", keys, arm="pin")
        broker.wait()
        watchdog.cancel()
    assert result.capture.run.ending.how == "stopped"
    assert {(each.fields["observed"], each.fields["used"]) for each in twinrun.events(result.capture)} == {
        (1, 41)
    }
    assert running(rig) == []


def test_the_program_and_its_children_end_when_the_runner_dies(rig, bench):
    def orphan():
        import os
        import sys

        from twinrun.runner.windows.process import Process

        err = sys.stderr.buffer
        process = Process(["puppet.exe", "launch"], ".", dict(os.environ), err, err, held=False)
        print((process.wait(120), len(set(process.pids()) - {process.pid})), flush=True)
        os._exit(0)

    assert rig.call(bench, orphan) == (0, 1)
    rig.admin("for i in $(seq 100); do ps ax | grep -q 'pupp[e]t' || break; sleep 0.3; done")
    assert running(rig) == []
