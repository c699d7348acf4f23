"""A value that a probe puts in the environment or types is in no file outside `private/`."""

import hashlib
import json
import shutil
from dataclasses import replace

import twinrun
from twinrun.captures.store import Store
from twinrun.probe.load import load_probe
from twinrun.probe.plan import make_plan
from twinrun.probe.withheld import NOTHING
from twinrun.running.setup_digest import setup_of
from twinrun.sweeping import plan as sweep_plan

SOURCE = r"""
    __attribute__((noinline)) unsigned draw(void) { unsigned x; getentropy(&x, 4); return x; }
    int main(void) {
        fprintf(stderr, "hello %s", getenv("TOKEN"));
        printf("%u\n", draw());
    }
"""
PROBE = """
include: probe.yaml
vars: {token: none, size: small}
description: as ${token}
command: [./program, '--token=${token}', '${size}']
env: {TOKEN: '${token}'}
steps: [wait_output: 'hello ${token}']
hooks: {draw: {at: draw, fields: {value: ret}, pin: value}}
predictions: {once: {calls: {draw: 1}, tested_by: sweep}, echoed: {value: {text: stdout}, equals: '${token}'}}
"""


def probe(lab, more=""):
    lab.probe("", SOURCE)
    return lab.write("secret.yaml", PROBE + more)


def public_text(lab):
    """Return the names and contents of all that may be shared, with a report in each format."""
    for format in ("html", "markdown", "junit"):
        assert not twinrun.report(format=format).warning
        twinrun.report(format=format).write()
    paths = [each.relative_to(lab.captures) for each in lab.captures.rglob("*") if each.is_file()]
    public = [each for each in paths if not {"private", ".private"} & set(each.parts)]
    return "".join(f"{each}\n{(lab.captures / each).read_text('latin-1')}" for each in public)


def test_a_varied_secret_is_numbered_in_findings_and_reports(lab):
    result = twinrun.sweep(
        probe(lab), 2, vary={"token": ["opensesame", "swordfish"], "size": ["big"]}, repeats=0
    )
    text = public_text(lab)
    assert "opensesame" not in text
    assert "swordfish" not in text
    assert "--vary token=WITHHELD-1,WITHHELD-2 --vary size=big" in text
    assert '"--token=WITHHELD", "big"' in text
    assert result.predictions[0].status == "held"


def test_a_failed_step_and_a_sweeps_reason_do_not_quote_a_secret(lab):
    failing = lab.write("failing.yaml", f"include: {probe(lab).name}\nsteps: [wait_output: 'bye ${{token}}']")
    result = twinrun.sweep(failing, 1, vary={"token": ["q7x!", "z9y!"]})
    assert "wait_output bye WITHHELD" in result.reason
    text = public_text(lab)
    assert "token=WITHHELD-1 on local" in text
    assert "q7x!" not in text


def test_a_secret_from_the_site_file_is_withheld_and_one_in_no_secret_place_is_not(lab):
    lab.write("site.yaml", "vars: {token: opensesame, size: enormous}")
    twinrun.check(probe(lab, "site: site.yaml"), runs=2)
    text = public_text(lab)
    assert "opensesame" not in text
    assert "enormous" in text


def test_a_right_guess_matches_no_published_digest(lab):
    path = probe(lab)
    capture = twinrun.run(path, arm="bare", variables={"token": "opensesame"}).capture
    setup = setup_of(make_plan(load_probe(path, {"token": "opensesame"})).workload, "bare", None)
    fingerprint = json.dumps([setup, capture.run.files_before], sort_keys=True).encode()
    published = capture.folder.name + (capture.folder / "manifest.json").read_text()
    for guess in (setup, *(hashlib.sha256(each).hexdigest() for each in (fingerprint, b"hello opensesame"))):
        assert guess[:8] not in published
    assert twinrun.open_capture(capture.folder).manifest["setup"] == setup
    assert twinrun.verify(capture.folder) == []
    (capture.folder / "private" / "stderr").write_text("changed")
    assert twinrun.verify(capture.folder) == ["private/stderr has been changed"]
    shutil.rmtree(capture.folder / "private")
    assert twinrun.verify(capture.folder) == []


def test_runs_with_a_secret_keep_their_history_also_from_before_digests_were_keyed(lab, monkeypatch):
    def reused(token, seeds):
        result = twinrun.sweep(path, seeds, variables={"token": token}, repeats=0)
        assert not twinrun.report().warning
        return result.as_json()["seeds"]["reused"], result.captures

    path = probe(lab)
    with monkeypatch.context() as patch:
        patch.setattr(sweep_plan, "load_probe", lambda *given: replace(load_probe(*given), withheld=NOTHING))
        _, (old,) = reused("opensesame", 1)
    assert reused("opensesame", 1)[0] == 1
    assert reused("opensesame", 2)[0] == 1
    assert reused("opensesame", 3)[0] == 2
    assert reused("swordfish", 3)[0] == 0
    store = Store(lab.captures)
    keyed = store.key().conceal(twinrun.open_capture(old).manifest["fingerprint"])
    first, repeat = store.matching(keyed)
    assert (first.folder.name, repeat.manifest["fingerprint"]) == (old.name, keyed)


def test_a_prediction_that_uses_a_secret_can_hold(lab):
    text = "vars: {word: a}\ncommand: [printenv, W]\nenv: {W: '${word}'}\n"
    path = lab.probe(text + "predictions: {same: {value: {text: stdout}, equals: '${word}'}}")
    for command in (twinrun.run, twinrun.check):
        assert command(path, variables={"word": "b"}).predictions[0].status == "held"


def test_a_typed_word_is_not_cut_out_of_labels_and_the_store_lists_only_captures(lab):
    probe = lab.probe("command: [cat]\nvars: {word: x}\nsteps: [send: '${word}', wait_output: en, stop]")
    capture = twinrun.run(probe, variables={"word": "end"}).capture
    assert capture.request.workload.steps[0] == "step 1 (send)"
    assert [each.name for each in capture.folder.parent.glob("[!.]*")] == [capture.folder.name]


def test_a_secret_is_not_betrayed_by_an_unlisted_file_or_a_missing_output(lab):
    keys = """
    vars: {token: none, output: stdout}
    env: {TOKEN: '${token}'}
    command: [sh, -c, 'echo $$ > log-$TOKEN; echo $TOKEN > settings; echo done']
    outputs: ['${output}']
    """
    secret = {"token": "opensesame"}
    result = twinrun.check(lab.probe(keys), runs=2, variables=secret)
    assert result.differing_unlisted == ("log-WITHHELD",)
    twinrun.run(lab.probe(keys), variables=secret | {"output": "opensesame.sav"})
    text = public_text(lab)
    assert "opensesame" not in text
    assert hashlib.sha256(b"11:opensesame\n").hexdigest()[:16] not in text


def test_the_runs_that_a_hunt_publishes_count_as_history_although_a_value_is_withheld(lab):
    keys = "vars: {token: none}\nenv: {TOKEN: '${token}'}\ncommand: [sh, -c, 'echo $$']"
    path, secret = lab.probe(keys), {"token": "opensesame"}
    twinrun.hunt(path, runs=2, variables=secret)
    later = twinrun.run(path, arm="bare", variables=secret).capture
    history = {capture.folder.name for capture in Store(lab.captures).matching(later.fingerprint)}
    assert history == {folder.name for folder in lab.captures.glob("*-bare-*")}
