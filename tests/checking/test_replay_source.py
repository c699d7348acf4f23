"""A replay must reproduce its source, wherever the source came from."""

import shutil

import pytest

import twinrun

SOURCE = """
    __attribute__((noinline)) unsigned seed(void) { unsigned n; getentropy(&n, sizeof n); return n; }
    int main() { printf("%u %c", seed(), fgetc(fopen(getenv("DAY"), "r"))); }"""


def probe(lab, pin="n", other="1"):
    hooks = f"hooks: {{seed: {{at: seed, fields: {{n: ret}}, pin: {pin}}}}}"
    return lab.probe(
        f"vars: {{word: ''}}\nenv: {{DAY: {lab.folder / 'day'}, OTHER: '{other}'}}\n{hooks}", SOURCE
    )


@pytest.fixture
def source(lab):
    """A logged run on a Monday, kept apart so that it is no part of the history."""
    lab.write("day", "Monday")
    return twinrun.run(probe(lab), captures=lab.folder / "elsewhere").capture.folder


def test_a_replay_that_reproduces_its_source_is_believed(lab, source):
    assert twinrun.check(probe(lab), pin_from=source, runs=2).verdict == "reproducible-when-pinned"


@pytest.mark.parametrize("named_by", ["option", "probe"])
def test_pinned_runs_that_agree_with_each_other_but_not_with_their_source_vary(lab, source, named_by):
    lab.write("day", "Tuesday")
    if named_by == "option":
        result = twinrun.check(probe(lab), pin_from=source, runs=2)
    else:
        result = twinrun.check(probe(lab, f"{{field: n, from: {source}}}"), runs=2)
    assert result.verdict == "varies"
    assert source.name in result.reason
    assert result.differences


def test_a_source_of_another_workload_only_lends_its_values(lab, source):
    lab.write("day", "Tuesday")
    assert twinrun.check(probe(lab, other="2"), pin_from=source, runs=2).verdict == "reproducible-when-pinned"
    assert twinrun.run(probe(lab, other="2"), pin_from=source).reproduced is None


def test_a_source_with_a_withheld_value_counts_even_without_its_private_folder(lab):
    lab.write("day", "Monday")
    secret = {"variables": {"word": "swordfish"}}
    source = twinrun.run(
        probe(lab, other="${word}"), captures=lab.folder / "elsewhere", **secret
    ).capture.folder
    shutil.rmtree(source / "private")
    lab.write("day", "Tuesday")
    assert twinrun.check(probe(lab, other="${word}"), pin_from=source, runs=2, **secret).verdict == "varies"
