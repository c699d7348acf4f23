"""A name that a probe may not use is refused with the rule in words."""

import pytest

from twinrun.errors import UsageError
from twinrun.probe.load import load_probe


def load(tmp_path, text):
    path = tmp_path / "probe.yaml"
    path.write_text(f"command: [game]\n{text}\n")
    return load_probe(path)


@pytest.mark.parametrize("name", ["a`b`", "a<b>", "a|b", "a*", "1st", "a" * 65])
def test_a_hooks_name_with_markup_is_refused_in_words(tmp_path, name):
    with pytest.raises(UsageError) as refusal:
        load(tmp_path, f"hooks: {{'{name}': {{at: rand}}}}")
    assert refusal.value.cause.endswith(
        f"probe.yaml:2: hooks.{name}: {name!r} cannot be a name: "
        "use up to 64 letters, digits and _ : . -, starting with a letter or _"
    )


def test_a_screenshots_name_may_start_with_a_digit_but_not_leave_its_folder(tmp_path):
    load(tmp_path, "steps: [{screenshot: 1st-turn}]\nhooks: {'_Dice::roll.2-b': {at: rand}}")
    with pytest.raises(UsageError, match="cannot be a name: use up to 64 letters, digits and _ -\n"):
        load(tmp_path, "steps: [{screenshot: ../up}]")
