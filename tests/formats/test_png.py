"""Pictures: the PNG that a runner writes for an output, and where two pictures differ."""

import io
import random
import re

import pytest
from PIL import Image

from twinrun.compare.files import compare_files
from twinrun.runner.windows.picture import Picture


def differences(tmp_path, a, b):
    a.save(tmp_path / "a.png")
    b.save(tmp_path / "b.png")
    return compare_files(tmp_path / "a.png", tmp_path / "b.png")


# With its filter byte, a row of 21,844 pixels is just under a stored block, and 257 rows of 170 pixels are over two.
@pytest.mark.parametrize("size", [(1, 1), (7, 3), (21844, 1), (21845, 1), (170, 257), (1456, 15)])
def test_the_png_of_an_output_holds_its_pixels_and_nothing_that_a_machine_chose(size):
    rgb = random.Random(1).randbytes(size[0] * size[1] * 3)
    written = Picture(*size, rgb).canonical_png()
    Image.open(io.BytesIO(written)).verify()
    image = Image.open(io.BytesIO(written))
    assert (image.size, image.mode, image.tobytes(), image.info) == (size, "RGB", rgb, {})
    assert rgb[:3] in written


def test_a_picture_of_one_colour_is_blank_and_one_other_pixel_is_enough_to_show_something():
    assert "all black" in Picture(4, 4, bytes(48)).blankness()
    assert "all #010203" in Picture(4, 4, b"\1\2\3" * 16).blankness()
    assert Picture(4, 4, bytes(47) + b"\1").blankness() is None


def test_pictures_differ_in_regions_that_are_written_as_a_step_takes_them(tmp_path):
    a = Image.new("RGB", (100, 80), "navy")
    b = a.copy()
    b.paste("yellow", (10, 20, 30, 25))
    b.putpixel((90, 22), (0, 0, 129))
    found = differences(tmp_path, a, b)
    assert (found.equal, found.format, found.notes) == (False, "png", ("101 of 8,000 pixels differ.",))
    assert [(each.path, each.a, each.b) for each in found.differences] == [
        ("region [10, 20, 20, 5]", "#000080 at (10, 20)", "#ffff00 at (10, 20)"),
        ("region [90, 22, 1, 1]", "#000080 at (90, 22)", "#000081 at (90, 22)"),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_every_pixel_that_differs_lies_in_exactly_one_region(tmp_path, seed):
    lot = random.Random(seed)
    changed = {(lot.randrange(120), lot.randrange(90)) for _ in range(lot.randint(1, 12))}
    a = Image.new("RGB", (120, 90))
    b = a.copy()
    for pixel in changed:
        b.putpixel(pixel, (0, 1, 0))
    regions = [
        list(map(int, re.findall(r"\d+", each.path))) for each in differences(tmp_path, a, b).differences
    ]
    for x, y in changed:
        assert (
            sum(left <= x < left + width and top <= y < top + height for left, top, width, height in regions)
            == 1
        )


def test_pictures_of_two_sizes_differ_in_their_size(tmp_path):
    (found,) = differences(tmp_path, Image.new("RGB", (3, 4)), Image.new("RGB", (4, 3))).differences
    assert (found.path, found.a, found.b) == ("size", "3x4", "4x3")


def test_a_damaged_picture_is_compared_as_bytes(tmp_path):
    Image.effect_noise((50, 50), 50).save(tmp_path / "a.png")
    (tmp_path / "b.png").write_bytes((tmp_path / "a.png").read_bytes()[:300])
    found = compare_files(tmp_path / "a.png", tmp_path / "b.png")
    assert not found.equal
    assert found.differences[0].path.startswith("bytes ")
