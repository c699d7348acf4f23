"""A full store is said to be one, at once, whichever command meets it."""

import subprocess
import sys

import pytest

from support.die import Die

ON_A_SMALL_DISK = 'mount -t tmpfs -o size=600k none small && exec "$@"'


def with_a_small_store(lab, *arguments):
    """Run twinrun with its store on a disk of 600 kB that only it can see."""
    (lab.folder / "small").mkdir()
    twinrun = [sys.executable, "-m", "twinrun", *map(str, arguments), "--captures", "small/captures"]
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", ON_A_SMALL_DISK, "sh", *twinrun]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100, check=False)
    said = " ".join((done.stdout + done.stderr).split())
    assert done.returncode == 3, said
    assert "Make room there" in said
    for blame in ("on the guest", "set aside", "trying again", "Traceback"):
        assert blame not in said


@pytest.mark.parametrize("command", [["run"], ["check"], ["hunt"], ["sweep", "--seeds", 3]], ids=str)
def test_a_full_store_is_not_the_local_guests_fault(lab, command):
    with_a_small_store(lab, *command, Die(lab).probe)


def test_a_capture_that_does_not_fit_is_not_the_guests_fault(lab, guest):
    probe = lab.probe("command: [sh, -c, 'head -c 3000000 /dev/zero > big']\noutputs: [big]")
    with_a_small_store(lab, "check", probe, "--guest", guest)
