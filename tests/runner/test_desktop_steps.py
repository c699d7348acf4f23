"""What the desktop steps do before they reach a desktop."""

import pytest
from PIL import Image

import twinrun
from twinrun.probe.load import load_probe
from twinrun.probe.plan import make_plan
from twinrun.running.setup_digest import setup_of


def planned(lab, step):
    return make_plan(load_probe(lab.probe(f"command: [touch, {lab.folder}/started]\nsteps: [{step}]")))


@pytest.mark.parametrize(
    "step", ["wait_window", "focus", "{press: e}", "{click: [1, 2]}", "{screenshot: a}", "{type: secret}"]
)
def test_a_linux_guest_refuses_a_desktop_step_before_it_starts_the_program(lab, step):
    with pytest.raises(twinrun.UsageError, match=r"step 1 \(.*\) needs a Windows desktop") as refusal:
        twinrun.run(planned(lab, step).probe.path)
    assert "secret" not in str(refusal.value)
    assert not (lab.folder / "started").exists()


def test_a_linux_guest_has_no_screenshot(lab):
    assert "needs a Windows desktop" in lab.cli("screenshot", status=2).stderr
    assert not (lab.folder / "screenshot.png").exists()


def test_the_pixels_that_a_step_waits_for_are_part_of_the_fingerprint_and_no_others(lab):
    def setup(changed):
        image = Image.new("RGB", (9, 9))
        image.putpixel(changed, (1, 2, 3))
        image.save("a.png")
        return setup_of(planned(lab, "{wait_picture: a.png, region: [2, 2, 3, 3]}").workload, "bare", None)

    assert setup((0, 0)) == setup((5, 2)) != setup((4, 2))


def test_a_picture_that_changes_after_planning_is_noticed(lab):
    Image.new("RGB", (9, 9)).save("a.png")
    plan = planned(lab, "{wait_picture: a.png}")
    Image.new("RGB", (9, 9), "red").save("a.png")
    assert [path.name for path in plan.changed_files()] == ["a.png"]


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("{wait_picture: none.png}", "No such file"),
        ("{wait_picture: probe.yaml}", "not a whole PNG or BMP"),
        ("{wait_picture: cut.png}", "not a whole PNG or BMP"),
        ("{wait_picture: a.png, region: [5, 5, 99, 1]}", "outside .*a.png, which is 90x90"),
        ("{wait_picture: a.png, region: [0, 0, 0, 1]}", "empty"),
        ("{wait_picture: a.png, tolerance: 255}", "tolerance"),
        ("{click: [1]}", "click"),
        ("{screenshot: ../x}", "screenshot"),
    ],
)
def test_a_wrong_step_is_refused_with_its_line(lab, step, cause):
    Image.effect_noise((90, 90), 50).save("a.png")
    (lab.folder / "cut.png").write_bytes((lab.folder / "a.png").read_bytes()[:200])
    with pytest.raises(twinrun.UsageError, match=f"probe.yaml:2: .*{cause}"):
        planned(lab, step)
