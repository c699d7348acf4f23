"""What differs among agreeing runs outside their outputs is named beside the verdict."""

import os
import time

import twinrun
from twinrun.runner.files.unlisted import unlisted_files

NOISY = """
    command: [perl, -e, 'print "done"; print STDERR $$; open F, ">log"; print F $$; open G, ">same"; print G 1']
"""
SEEDED = """
    void seed(unsigned n) { printf("%u", n % 2); fprintf(fopen("log", "w"), "%d", getpid()); }
    int main() { seed(1); }"""


def test_a_check_names_standard_error_and_the_files_that_differ(lab, guest):
    out = lab.cli("check", lab.probe(NOISY), "--runs", 2, "--guest", guest).stdout
    assert "differ outside their outputs, in standard error, log." in out
    lab.cli("report", "-o", "report.md")
    assert "in standard error, log" in (lab.folder / "report.md").read_text()


def test_a_hunt_that_vouches_names_them_too(lab):
    result = twinrun.hunt(lab.probe(NOISY), runs=2)
    assert result.verdict == "reproducible"
    assert result.as_json()["differing_unlisted"] == ("stderr", "log")
    assert any("standard error, log" in note for note in result.notes)


def test_a_sweep_names_what_differs_between_a_sample_and_its_repeats(lab):
    probe = lab.probe("hooks: {seed: {at: seed, fields: {n: arg0}, pin: n}}", SEEDED)
    result = twinrun.sweep(probe, seeds=4)
    assert result.differing_unlisted == ("log",)
    assert any("outside their outputs, in log" in note for note in result.notes)


def test_nothing_is_named_when_all_else_agrees_too(lab):
    result = twinrun.check(lab.probe("command: [sh, -c, 'echo a; echo b >&2; echo c > log']"), runs=2)
    assert result.differing_unlisted == ()
    assert "outside their outputs" not in str(result.notes)


def test_only_files_that_the_run_wrote_are_recorded_and_no_link_is_followed(lab):
    os.utime(lab.write("game/data/old", "x"), (0, 0))
    started = time.time()
    for name in ("game/logs/new", "game/save", "elsewhere/secret"):
        # A file's time comes from a coarse clock, which lags a little.
        os.utime(lab.write(name, "x"), (started - 0.01, started - 0.01))
    (lab.folder / "game/link").symlink_to(lab.folder / "elsewhere")
    assert list(unlisted_files(lab.folder / "game", started, ["save"])) == ["logs/new"]
