"""The inner function runs under Windows Python, on the rig."""

import struct
import zlib

import pytest

from twinrun.runner.windows.picture import Picture

pytestmark = pytest.mark.windows


def drive():
    import os
    import time
    from pathlib import Path

    from twinrun.runner.windows import desktop, inputs
    from twinrun.runner.windows.picture import Picture
    from twinrun.runner.windows.process import Process

    def until(check):
        deadline = time.monotonic() + 40
        while not (value := check()) and time.monotonic() < deadline:
            time.sleep(0.1)
        return value

    def start(name):
        with Path(name).open("wb") as out:
            process = Process(["puppet.exe", "window"], ".", dict(os.environ), out, out, held=False)
        return process, until(lambda: desktop.find_window(process.pids(), "puppet"))

    def refusal(action, *arguments):
        try:
            action(window, *arguments)
        except desktop.DesktopError as error:
            return str(error)

    blue, red = (Picture(40, 20, bytes(colour) * 800) for colour in ((20, 10, 200), (200, 10, 20)))
    process, window = start("driven.txt")
    other, cover = start("cover.txt")
    cover.focus()
    seen = {"title": window.title, "unlocked": desktop.is_unlocked(), "covered": not window.has_focus()}
    seen["wrong title"] = desktop.find_window(process.pids(), "marionette")
    window.focus()
    seen["blue"] = until(lambda: window.difference(20, 30, blue) == 0)
    seen["from red"], seen["shifted"] = window.difference(20, 30, red), window.difference(21, 30, blue)
    inputs.click(window, 33, 44)
    seen["red"] = until(lambda: window.difference(20, 30, red) == 0)
    desktop.screenshot(Path("window.png"), window)
    desktop.screenshot(Path("desktop.png"))
    seen["refusals"] = refusal(inputs.click, 400, 0), refusal(inputs.press, "ctrl+entre")
    inputs.press(window, "Ctrl+S")
    inputs.press(window, "left")
    inputs.type_text(window, "A\u00e9")
    inputs.press(window, "esc")
    seen["exit"] = process.wait(40)
    other.kill()
    return seen | {name: Path(f"{name}.txt").read_text().splitlines() for name in ("driven", "cover")}


@pytest.fixture(scope="module")
def seen(rig, bench):
    return rig.call(bench, drive)


def read_png(data):
    width, height = struct.unpack_from(">II", data, 16)
    rows = zlib.decompressobj().decompress(data[data.index(b"IDAT") + 4 :])
    stride = 1 + 3 * width
    return Picture(width, height, b"".join(rows[y * stride + 1 : (y + 1) * stride] for y in range(height)))


def test_a_window_is_found_by_process_and_title(seen):
    assert (seen["title"], seen["wrong title"], seen["unlocked"]) == ("The Puppet", None, True)


def test_input_reaches_a_window_that_was_covered_and_not_the_one_over_it(seen):
    assert (seen["covered"], seen["cover"], seen["exit"]) == (True, [], 0)


def test_a_click_lands_at_its_position_in_the_client_area(seen):
    assert seen["driven"][0] == "click 33 44"


def test_keys_arrive_as_scan_codes_and_are_let_go_in_reverse(seen):
    keys = [line for line in seen["driven"] if line.startswith(("down", "up"))]
    assert keys[:6] == ["down 01d", "down 01f", "up 01f", "up 01d", "down 14b", "up 14b"]


def test_typed_text_keeps_its_case_and_accents(seen):
    assert [line for line in seen["driven"] if line.startswith("char")][-3:-1] == ["char 41", "char e9"]


def test_a_part_of_the_window_matches_only_its_own_picture_in_its_own_place(seen):
    assert (seen["blue"], seen["red"], seen["from red"], seen["shifted"]) == (True, True, 180, 245)


def test_a_click_outside_the_window_and_an_unknown_key_are_refused(seen):
    outside, unknown = seen["refusals"]
    assert "(400, 0) is outside 'The Puppet'" in outside
    assert "no key named 'entre'" in unknown


@pytest.mark.usefixtures("seen")
def test_a_screenshot_of_a_window_has_the_positions_that_clicks_take(rig, bench):
    window, whole = (read_png(rig.read(f"{bench}/{name}.png")) for name in ("window", "desktop"))
    assert window.rgb[3 * (30 * window.width + 19) :][:6] == bytes([255, 255, 255, 200, 10, 20])
    assert (whole.width, whole.height) == (1024, 768)
