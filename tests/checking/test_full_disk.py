"""An output that a full disk has cut short is no agreement, although the program says nothing of it."""

import subprocess
import sys

import pytest

ON_A_SMALL_DISK = (
    'mount -t tmpfs -o size=4m none small && echo precious > small/out && "$@"; s=$?; cat small/out; exit $s'
)
FLOOD = "head -c 8000000 /dev/zero"
CASES = {
    "the directory": (f"{FLOOD} > out", "directory: SMALL\noutputs: out", []),
    "an absolute output": (f"{FLOOD} > SMALL/out", "outputs: SMALL/out", []),
    "a stream": (FLOOD, "", ["--captures", "small/captures"]),
    # On a busy machine, the runner may pause for 2 seconds between two looks at the disk.
    "for a while": (
        f"echo half > out; {FLOOD} > scratch; {FLOOD} >> out; sleep 3; rm scratch",
        "directory: SMALL\noutputs: out",
        [],
    ),
}


def check(lab, script, keys, options):
    (lab.folder / "small").mkdir()
    probe = lab.probe(f"command: [sh, -c, '{script}; true']\n{keys}".replace("SMALL", f"{lab.folder}/small"))
    twinrun = [sys.executable, "-m", "twinrun", "check", probe, "--runs", "2", *options]
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", ON_A_SMALL_DISK, "sh", *twinrun]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("case", CASES)
def test_a_disk_that_fills_gives_no_verdict_and_loses_no_file(lab, case):
    done = check(lab, *CASES[case])
    assert done.returncode == 3, done.stdout + done.stderr
    assert "No space left" in done.stderr
    assert done.stdout.endswith("precious\n")


def test_a_small_disk_with_room_is_no_fault(lab):
    done = check(lab, "echo new > out", "directory: SMALL\noutputs: out", [])
    assert done.returncode == 0, done.stdout + done.stderr
