"""The desktop steps, on a program that prints what its window receives."""

import json

import pytest
from PIL import Image

import twinrun

pytestmark = [pytest.mark.windows, pytest.mark.timeout(900)]

BLUE, RED, WHITE = (20, 10, 200), (200, 10, 20), (255, 255, 255)


def test_clicks_keys_and_text_reach_the_window_of_a_bare_run_and_pictures_wait_for_it(puppet):
    Image.new("RGB", (40, 20), BLUE).save("blue.png")
    screen = Image.new("RGB", (100, 100), "black")
    screen.paste(RED, (20, 30, 60, 50))
    screen.save("screen.bmp")
    steps = """
        steps:
          - wait_window: puppet
          - {wait_picture: blue.png, at: [20, 30], tolerance: 0}
          - focus
          - click: [33, 44]
          - {wait_picture: screen.bmp, region: [20, 30, 40, 20]}
          - screenshot: clicked
          - press: [Ctrl+S, left]
          - type: Aéswordfish
          - press: esc"""
    result = puppet("window", steps, arm="bare")
    assert result.faults == []
    lines = result.capture.output("stdout").read_text().splitlines()
    assert lines[0] == "click 33 44"
    keys = [line for line in lines if line.startswith(("down", "up"))]
    assert keys[:6] == ["down 01d", "down 01f", "up 01f", "up 01d", "down 14b", "up 14b"]
    assert "Aéswordfish" in "".join(chr(int(line[5:], 16)) for line in lines if line.startswith("char"))
    assert "swordfish" not in json.dumps(result.capture.manifest)
    with Image.open(result.capture.folder / "screenshots" / "clicked.png") as shot:
        assert (shot.getpixel((19, 30)), shot.getpixel((20, 30))) == (WHITE, RED)


def test_a_picture_one_pixel_off_fails_its_step_and_leaves_screenshots(puppet):
    Image.new("RGB", (40, 20), BLUE).save("blue.png")
    steps = """
        steps:
          - {wait_picture: blue.png, at: [20, 30]}
          - {wait_picture: blue.png, at: [21, 30], timeout: 1}"""
    result = puppet("window", steps)
    assert result.verdict == "inconclusive"
    assert "step 2 (wait_picture blue.png): timed out after 1 s; a colour differs by 245" in result.faults[0]
    with Image.open(result.capture.folder / "screenshots" / "failed-window.png") as shot:
        assert shot.getpixel((20, 30)) == BLUE
    assert twinrun.verify(result.capture.folder) == []
    assert (result.capture.folder / "private" / "failed-desktop.png").exists()
    assert not (result.capture.folder / "screenshots" / "failed-desktop.png").exists()


def test_an_unknown_key_is_refused_before_the_program_starts(puppet):
    with pytest.raises(twinrun.UsageError, match="no key named 'entre'"):
        puppet("window", "steps: [{press: ctrl+entre}]")


def test_a_screenshot_of_a_guest_is_its_desktop_or_names_the_windows_that_it_has(lab, windows_guest):
    from twinrun.diagnosing.screenshot import screenshot

    with Image.open(screenshot("shot.png", guest=windows_guest)) as shot:
        assert shot.size == (1024, 768)
    with pytest.raises(twinrun.UsageError, match="No window on the guest has 'marionette'"):
        screenshot("other.png", window="marionette", guest=windows_guest)
