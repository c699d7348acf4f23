"""Screenshots as outputs, on real windows."""

import shutil
import subprocess

import pytest
from PIL import Image

import twinrun
from support.programs import CONFIGS

pytestmark = [pytest.mark.windows, pytest.mark.timeout(1800)]

RED, WHITE = (200, 10, 20), (255, 255, 255)


def test_a_screenshot_is_an_output_unless_it_shows_nothing(puppet):
    steps = """
        outputs: [{screenshot: clicked}, {screenshot: blank}]
        steps:
          - click: [33, 44]
          - {screenshot: clicked, region: [10, 20, 60, 40]}
          - {screenshot: blank, region: [100, 100, 50, 50], timeout: 8}
          - stop"""
    result = puppet("window", steps, arm="bare")
    assert result.verdict == "inconclusive"
    assert "step 3 (screenshot blank): timed out after 8 s; the picture is all #ffffff" in result.faults[0]
    assert list(result.capture.outputs) == ["screenshots/clicked.png"]
    expected = Image.new("RGB", (60, 40), WHITE)
    expected.paste(RED, (10, 10, 50, 30))
    with Image.open(result.capture.output("screenshots/clicked.png")) as shot:
        assert shot.tobytes() == expected.tobytes()


@pytest.mark.long
def test_a_screenshot_under_another_programs_window_is_no_output(puppet, rig):
    cover = (
        "import ctypes, time; user = ctypes.windll.user32; "
        "user.CreateWindowExW(8, 'STATIC', 'Update now', 0x90000000, 200, 200, 60, 60, 0, 0, 0, 0); "
        "message = ctypes.create_string_buffer(64); print('open', flush=True); "
        "import sys, threading, os; threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0))).start(); "
        "[user.DispatchMessageW(message) for _ in iter(lambda: user.GetMessageW(message, 0, 0, 0), 0)]"
    )
    steps = "outputs: [{screenshot: end}]\nsteps: [wait_window, {screenshot: end, timeout: 15}, stop]"
    command = rig.ssh(rig.host, f'python -c "{cover}"')
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline().strip() == b"open"
        result = puppet("window", steps, arm="bare")
    assert "the window 'Update now' of another program covers 'The Puppet'" in result.faults[0]


@pytest.mark.long
@pytest.mark.rig
def test_winemine_is_reproducible_when_its_seed_is_pinned(lab, windows_guest):
    shutil.copy(CONFIGS / "winemine.yaml", lab.folder)
    result = twinrun.check("winemine.yaml", runs=2, guest=windows_guest, progress=print)
    assert result.verdict == "reproducible-when-pinned", result
