"""A folder output's links, empty folders and modes are part of it."""

import hashlib
import json

import pytest

import twinrun


def probe(lab, script):
    return lab.probe(f"command: [sh, -c, 'mkdir out; echo x > out/a; {script}']\noutputs: out")


def as_format_1(capture):
    """Make a capture what it would be if its shapes had never been recorded."""
    manifest = json.loads((capture.folder / "manifest.json").read_bytes())
    del manifest["run"]["shapes"]
    content = json.dumps(manifest | {"format": 1}).encode()
    (capture.folder / "manifest.json").write_bytes(content)
    (capture.folder / "manifest.sha256").write_text(f"{hashlib.sha256(content).hexdigest()}  manifest.json\n")
    return twinrun.open_capture(capture.folder)


@pytest.mark.parametrize(
    ("script", "path", "shapes"),
    [
        ("ln -s one out/latest || ln -sfn two out/latest", "out/latest", {"link to one", "link to two"}),
        ("mkdir out/job", "out/job", {"empty folder", None}),
        ("chmod 744 out/a", "out/a", {"mode 0744", "the usual mode"}),
        ("chmod 711 out", "out", {"mode 0711", "the usual mode"}),
    ],
)
def test_runs_that_differ_only_in_a_shape_vary_and_the_difference_is_named(lab, script, path, shapes):
    once = lab.folder / "once"
    result = twinrun.check(probe(lab, f"[ ! -e {once} ] && touch {once} && {script} || true"), runs=2)
    assert result.verdict == "varies"
    compared = twinrun.diff(*(each.folder for each in result.captures[:2]))
    for (difference,) in (result.differences, compared.differences):
        assert (difference.path, {difference.a, difference.b}) == (path, shapes)


def test_plain_files_have_the_result_that_they_had_in_format_1(lab, guest):
    capture = twinrun.run(probe(lab, "mkdir out/deep; echo y > out/deep/b"), guest=guest).capture
    assert capture.shapes == {}
    assert capture.result == as_format_1(capture).result


def test_a_stored_run_of_format_1_is_compared_by_its_files_alone(lab):
    path = probe(lab, "chmod 755 out/a; mkdir out/empty; ln -s $PWD/out/a out/latest")
    old = as_format_1(twinrun.run(path, arm="bare").capture)
    result = twinrun.check(path, runs=2)
    assert result.verdict == "reproducible"
    assert result.reference.shapes == {
        "out/a": "mode 0755",
        "out/empty": "empty folder",
        "out/latest": "link to <working directory>/out/a",
    }
    compared = twinrun.diff(old.folder, result.reference.folder)
    assert compared.equal
    assert any("were not compared" in note for note in compared.notes)


@pytest.mark.parametrize("outcome", ["", "sweep: {outcome: {text: {text: out/a}}}"])
def test_a_sweep_too_compares_a_sample_of_format_1_by_its_files_alone(lab, outcome):
    source = """
        __attribute__((noinline)) unsigned seed(void) { unsigned n; getentropy(&n, sizeof n); return n; }
        int main() { return system(seed() % 2 ? "mkdir -p out/empty; echo odd > out/a"
                                              : "mkdir -p out/empty; echo even > out/a"); }"""
    keys = f"outputs: out\nhooks: {{seed: {{at: seed, fields: {{n: ret}}, pin: n}}}}\n{outcome}"
    path = lab.probe(keys, source)
    twinrun.sweep(path, 3, repeats=0)
    for manifest in lab.captures.glob("*/manifest.json"):
        as_format_1(twinrun.open_capture(manifest.parent))
    result = twinrun.sweep(path, 3, repeats=3)
    assert len(result.tally.repeats) >= 3
    assert result.tally.refuting == []
    assert len(result.tally.outcomes) <= 2
