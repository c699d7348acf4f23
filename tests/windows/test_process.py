"""Each inner function runs under Windows Python, on the rig."""

import struct

import lief
import pytest

pytestmark = pytest.mark.windows

ACCESS_VIOLATION = 0xC0000005


def test_a_held_program_is_hooked_before_it_runs_and_gets_its_input_and_environment(rig, bench):
    def hooked():
        import os
        from pathlib import Path

        import frida

        from twinrun.runner.windows.process import Process

        with Path("echo.txt").open("wb") as out:
            process = Process(["puppet.exe", "echo"], ".", os.environ | {"WORD": "env"}, out, out, held=True)
        process.watch_for_crash(Path("echo.dmp"))
        process.stdin.write(b"typed")
        process.stdin.close()
        early = process.wait(0.5)
        script = frida.attach(process.pid).create_script(
            "const first = Process.mainModule.getExportByName('first');"
            "Interceptor.attach(first, { onEnter(args) { args[0] = ptr(41); } });"
        )
        script.load()
        process.release()
        return early, process.wait(60), process.crash(), Path("echo.txt").read_text()

    assert rig.call(bench, hooked) == (None, 7, None, "42 env typed")


def test_the_job_outlives_a_launcher_takes_in_a_stranger_and_ends_them_all(rig, bench):
    def tree():
        import os
        import subprocess
        import sys

        from twinrun.runner.windows.process import Process, find

        err = sys.stderr.buffer
        process = Process(["puppet.exe", "launch"], ".", dict(os.environ), err, err, False)
        launcher = process.wait(60)
        while process.pid in process.pids():
            pass
        (child,) = process.pids()
        image = process.image(child)
        stranger = subprocess.Popen(["puppet.exe", "sleep"])
        both = {child, stranger.pid}
        found = both <= set(find("PUPPET.exe"))
        process.adopt(stranger.pid)
        running = process.wait(0), set(process.pids()) == both
        process.kill()
        return launcher, image, found, running, stranger.poll(), both & set(find("puppet.exe")) or None

    image = f"{bench}/puppet.exe".replace("/", "\\")
    assert rig.call(bench, tree) == (0, image, True, (None, True), 1, None)


def test_the_program_ends_when_the_runner_dies(rig, bench):
    def orphan():
        import subprocess
        import sys
        import time

        from twinrun.runner.windows.process import find

        runner = (
            "import os, sys; from twinrun.runner.windows.process import Process; err = sys.stderr.buffer;"
            "p = Process(['puppet.exe', 'sleep'], '.', dict(os.environ), err, err, False);"
            "print(p.pid, flush=True); input()"
        )
        child = subprocess.Popen([sys.executable, "-c", runner], stdin=-1, stdout=-1)
        pid = int(child.stdout.readline())
        before = pid in find("puppet.exe")
        child.kill()
        deadline = time.monotonic() + 30
        while pid in find("puppet.exe") and time.monotonic() < deadline:
            time.sleep(0.1)
        return before, pid in find("puppet.exe")

    assert rig.call(bench, orphan) == (True, False)


def test_a_crash_leaves_its_place_and_a_minidump_and_a_handled_fault_leaves_nothing(rig, bench):
    def crashes():
        import os
        from pathlib import Path

        from twinrun.runner.windows.process import Process

        results = []
        for mode, watched in (("crash", True), ("recover", True), ("crash", False)):
            with Path(f"{mode}.txt").open("wb") as out:
                env = os.environ | {"WORD": "swordfish"}
                process = Process(["puppet.exe", mode], ".", env, out, out, held=True)
            if watched:
                process.watch_for_crash(Path(f"{mode}.dmp"))
            process.release()
            code, crash = process.wait(60), process.crash()
            results.append((code, crash and (crash.code, crash.module, crash.offset, str(crash.dump))))
            process.kill()
        return results, Path("recover.dmp").exists()

    (crashed, recovered, unwatched), stray_dump = rig.call(bench, crashes)
    assert (recovered, stray_dump) == ((0, None), False)
    assert unwatched == (ACCESS_VIOLATION, None)

    exit_code, (code, module, offset, dump) = crashed
    exports = lief.PE.parse(list(rig.read(f"{bench}/puppet.exe"))).get_export().entries
    fault = next(entry.address for entry in exports if entry.name == "fault")
    assert (exit_code, code, module) == (ACCESS_VIOLATION, ACCESS_VIOLATION, "puppet.exe")
    assert fault <= offset < fault + 32

    data = rig.read(f"{bench}/{dump}")
    signature, _, count, directory = struct.unpack_from("<4sIII", data)
    streams = {kind: at for kind, _, at in struct.iter_unpack("<III", data[directory:][: 12 * count])}
    exception_stream = 6
    assert signature == b"MDMP"
    assert struct.unpack_from("<I", data, streams[exception_stream] + 8) == (ACCESS_VIOLATION,)
    assert b"swordfish" not in data.replace(b"\0", b"")
