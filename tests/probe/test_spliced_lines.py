"""The lines that errors name after a variable has spliced a list in."""

import pytest

from twinrun.probe.load import load_probe


@pytest.mark.parametrize(
    ("step", "line"),
    list(enumerate(["probe.yaml:5", "site.yaml:3", "site.yaml:6", "site.yaml:7", "probe.yaml:8"])),
)
def test_each_step_keeps_its_line_when_lists_are_spliced_in(lab, step, line):
    lab.write("site.yaml", "vars:\n  load:\n  - send: b\n  - ${end}\n  end:\n  - send: c\n  - send: d\n")
    steps = "steps:\n- send: a\n- ${load}\n- ${nothing}\n- send: e\n"
    probe = load_probe(
        lab.write("probe.yaml", f"site: site.yaml\ncommand: [x]\nvars: {{nothing: []}}\n{steps}")
    )
    assert probe.spec.steps[step].send == "abcde"[step]
    assert probe.document.where("steps", step, "send").endswith(line)
