"""The JSON Schema that editors check probes with."""

import jsonschema
import pytest
import yaml

from support.programs import CONFIGS
from twinrun.probe.json_schema import probe_schema

EDITOR = jsonschema.Draft202012Validator(probe_schema())


@pytest.mark.parametrize(
    "path", sorted(CONFIGS.rglob("*.yaml")), ids=lambda path: str(path.relative_to(CONFIGS))
)
def test_an_editor_accepts_every_shipped_probe(path):
    assert [error.json_path for error in EDITOR.iter_errors(yaml.safe_load(path.read_text()))] == []


@pytest.mark.parametrize(
    "text",
    [
        "outptus: [a]",
        "hooks: {h: {at: f, feilds: {}}}",
        "steps: [{send: a, timout: 1}]",
        "hooks: {h: {convention: pascal}}",
    ],
)
def test_an_editor_marks_a_mistyped_key(text):
    assert not EDITOR.is_valid(yaml.safe_load(text))
