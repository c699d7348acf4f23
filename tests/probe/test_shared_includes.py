"""A file that several others include."""

from twinrun import yamlfile
from twinrun.probe.load import load_probe


def test_a_file_that_many_include_is_read_once_and_still_overrules_what_came_before(lab, monkeypatch):
    lab.write("0.yaml", "command: [echo]\nenv: {WHO: shared}")
    lab.write("other.yaml", "env: {WHO: other}")
    for level in range(1, 6):
        lab.write(f"{level}.yaml", f"include: [{level - 1}.yaml, other.yaml, {level - 1}.yaml]")
    opened, read = [], yamlfile.read
    monkeypatch.setattr(yamlfile, "read", lambda path: opened.append(path) or read(path))
    assert load_probe("5.yaml").spec.env == {"WHO": "shared"}
    assert len(opened) == 7
