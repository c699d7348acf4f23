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
    "step",
    [
        *("wait_window", "focus", "{press: e}", "{click: [1, 2]}", "{screenshot: a}", "{type: secret}"),
        *("{move: [1, 2]}", "{drag: [1, 2], to: [3, 4]}", "{scroll: -1}"),
    ],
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


@pytest.mark.parametrize(
    ("step", "settings"),
    [
        ("{press: e}", {"chords": ["e"], "hold": 0.05}),
        ("{type: e}", {"text": "e", "hold": 0.05}),
        ("{click: [1, 2], frames: 3}", {"at": [1, 2], "button": "left", "hold": 0.05}),
        ("{screenshot: a}", {"name": "a"}),
        ("{press: e, frames: 0}", {"chords": ["e"], "hold": 0.05, "frames": 0}),
    ],
)
def test_a_setting_at_its_default_adds_nothing_to_a_fingerprint(lab, step, settings):
    assert planned(lab, step).workload["steps"][0]["settings"] == settings


@pytest.mark.parametrize("step", ["press: e", "click: [1, 2]", "drag: [1, 2], to: [3, 4]"])
def test_an_input_is_held_until_the_picture_that_wait_picture_would_wait_for(lab, step):
    Image.effect_noise((9, 9), 50).save("a.png")
    held = planned(lab, f"{{{step}, until: {{picture: a.png, region: [2, 2, 3, 3], tolerance: 1}}}}")
    waiting = planned(lab, "{wait_picture: a.png, region: [2, 2, 3, 3], tolerance: 1}")
    assert held.workload["steps"][0]["settings"]["until"] == waiting.workload["steps"][0]["settings"]
    assert held.pictures == waiting.pictures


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
        ("{screenshot: a, region: [1, 1, 0, 5]}", "region is empty"),
        ("{press: e, until: none.png}", "No such file"),
        ("{click: [1, 2], until: {picture: a.png, region: [5, 5, 99, 1]}}", "outside .*a.png"),
        ("{press: [a, b], until: a.png}", "holds one key or chord"),
        ("{press: a, frames: -1}", "frames"),
        ("{drag: [1, 2]}", "to"),
        ("{scroll: up}", "scroll"),
    ],
)
def test_a_wrong_step_is_refused_with_its_line(lab, step, cause):
    Image.effect_noise((90, 90), 50).save("a.png")
    (lab.folder / "cut.png").write_bytes((lab.folder / "a.png").read_bytes()[:200])
    with pytest.raises(twinrun.UsageError, match=f"probe.yaml:2: .*{cause}"):
        planned(lab, step)


def with_outputs(lab, outputs, steps):
    return make_plan(load_probe(lab.probe(f"command: [game]\noutputs: {outputs}\nsteps: {steps}"))).workload


def test_only_the_screenshot_that_outputs_names_is_an_output_and_it_is_no_file_to_look_for(lab):
    workload = with_outputs(lab, "[a.sav, {screenshot: end}]", "[screenshot: menu, screenshot: end]")
    assert workload["outputs"] == ["a.sav"]
    assert [step["settings"].get("is_output") for step in workload["steps"][:2]] == [None, True]


@pytest.mark.parametrize(
    ("outputs", "steps", "cause"),
    [
        ("{screenshot: end}", "[screenshot: menu]", "no step takes the screenshot 'end'"),
        ("{screenshot: end}", "[screenshot: end, screenshot: End]", "several steps take"),
        ("[{screenshot: ../end}]", "[]", "screenshot"),
        ("[{screenshoot: end}]", "[]", "unknown key 'screenshoot'"),
    ],
)
def test_a_screenshot_output_that_no_one_step_takes_is_refused_with_its_line(lab, outputs, steps, cause):
    with pytest.raises(twinrun.UsageError, match=f"probe.yaml:2: .*{cause}"):
        with_outputs(lab, outputs, steps)
