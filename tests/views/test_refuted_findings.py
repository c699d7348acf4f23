"""A report follows the captures, whatever the stored finding says."""

import json

import twinrun
from support.die import Die
from twinrun.captures.store import Store
from twinrun.runner.digests import digest


def edit(result, **changes):
    """Change a finding, and drop its digest, as findings of format 1 have none."""
    data = json.loads(result.finding.read_text()) | changes
    del data["sha256"]
    result.finding.write_text(json.dumps(data))


def markdown():
    report = twinrun.report(format="markdown")
    assert "Its captures refute the finding" in report.warning
    return report.text


def test_a_falsified_prediction_is_reported_as_falsified_however_it_was_stored(lab):
    result = twinrun.check(
        lab.probe("command: [echo, '{\"k\": 7}']\npredictions: {k: {value: /k, equals: 6}}"), runs=2
    )
    assert twinrun.report().warning == ""
    original, (stored,) = result.finding.read_text(), result.as_json()["predictions"]
    invented = stored | {"name": "invented", "status": "held"}
    for predictions in ([stored | {"status": "held"}], [stored | {"status": "untested"}], [], [invented]):
        result.finding.write_text(original)
        edit(result, predictions=predictions)
        text = markdown()
        assert "| held" not in text
        assert "with 1 prediction falsified" in text


def test_runs_that_differ_are_not_reported_as_reproducible(lab):
    result = twinrun.check(lab.probe("command: [sh, -c, 'echo $$']"), runs=2)
    edit(result, verdict="reproducible", reason="All is well.")
    text = markdown()
    assert text.startswith("## Check of probe.yaml: varies")
    assert "All is well" not in text


def test_runs_that_agree_are_not_reported_as_varying(lab):
    edit(twinrun.check(lab.probe("command: [echo, same]"), runs=2), verdict="varies")
    assert markdown().startswith("## Check of probe.yaml: inconclusive")


def test_a_sweeps_verdict_counts_and_outcome_set_are_those_of_its_captures(lab):
    die = Die(lab, "sweep: {outcome: {drawn: draw.value}, declared: [1]}", LEAK=1)
    result = twinrun.sweep(die.probe, 3, repeats=1)
    assert twinrun.report().warning == ""
    stored = result.as_json()
    edit(
        result,
        verdict="reproducible-when-pinned",
        outcomes=[stored["outcomes"][0] | {"count": 1234, "declared": True}],
        predictions=[stored["predictions"][0] | {"status": "held"}],
    )
    text = markdown()
    assert text.startswith("## Sweep of probe.yaml: varies, with 1 prediction falsified")
    assert "1,234" not in text
    for each in stored["outcomes"]:
        assert f"| `{each['label']}` | 1 |" in text


def test_a_sweep_whose_outcome_was_redefined_is_not_taken_for_a_refuted_one(lab):
    for outcome in ("draw.value", "{text: stdout}"):
        twinrun.sweep(
            Die(lab, f"sweep: {{outcome: {{x: {outcome}}}, declared: [0, 1, 2]}}").probe, 3, repeats=0
        )
        assert twinrun.report().warning == ""


def test_an_edit_that_no_capture_can_refute_is_still_named(lab):
    result = twinrun.check(lab.probe("command: [echo, same]"), runs=2)
    result.finding.write_text(result.finding.read_text().replace("bare runs agree", "thousand runs agree"))
    assert twinrun.report().warning == "The finding has been changed since it was stored."


def test_an_old_captures_picture_of_the_whole_desktop_stays_out_of_reports(lab):
    folder = twinrun.check(lab.probe("command: [echo, same]"), runs=2).reference.folder
    capture = twinrun.open_capture(folder)
    record = capture.run
    (folder / "screenshots").mkdir()
    for name in ("screenshots/failed-desktop.png", "screenshots/failed-window.png"):
        (folder / name).write_bytes(b"\x89PNG\r\n\x1a\n" + name.encode())
        record.files[name] = digest(folder / name)
    (folder / "INCOMPLETE").touch()
    Store().seal(folder, capture.request, record).folder.rename(folder)
    text = twinrun.report(format="markdown").text
    assert "failed-window" in text
    assert "failed-desktop" not in text
