"""A check or a hunt that was interrupted goes on with the runs that it had."""

import signal

import pytest

import twinrun
from support.die import Die
from twinrun import folders

WATCHED = "command: [cat, {0}]\nwatch: [{0}]"


def interrupt_at(words):
    def progress(text):
        if text.startswith(words):
            raise KeyboardInterrupt

    return progress


def test_a_check_that_is_stopped_with_ctrl_c_takes_only_the_runs_that_it_lacks(lab):
    die = Die(lab, sides=1_000_000_007)
    die.stop_at(4)
    first = lab.start("check", die.probe, "--runs", 3)
    die.stopped()
    first.send_signal(signal.SIGINT)
    assert "The same command will resume" in first.communicate()[1]
    die.go_on()
    had = {path.name for path in lab.captures.iterdir() if (path / "manifest.json").exists()}
    again = lab.cli("check", die.probe, "--runs", 3, "--json")
    assert "Resuming an interrupted check, with its 3 runs." in again.stderr
    assert len(had) == 3
    assert all(name in again.stdout for name in had)
    assert len(die.values("end")) == 9
    assert not list((folders.state() / "unfinished").iterdir())


def test_a_check_begins_again_if_a_watched_file_has_changed_meanwhile_and_a_finished_one_is_not_reused(lab):
    data = lab.write("data", "old")
    probe = lab.probe(WATCHED.format(data))
    with pytest.raises(KeyboardInterrupt):
        twinrun.check(probe, runs=3, progress=interrupt_at("bare run 3"))
    lab.write("data", "new")
    said = []
    result = twinrun.check(probe, runs=3, progress=said.append)
    assert result.verdict == "reproducible"
    assert [each.output("stdout").read_text() for each in result.captures] == ["new"] * 3
    assert any("begins again, because the binary or a watched file changed" in text for text in said)
    later = twinrun.check(probe, runs=3)
    assert not {each.folder for each in later.captures} & {each.folder for each in result.captures}


def test_a_resumed_run_that_was_damaged_meanwhile_is_taken_again(lab):
    probe = lab.probe("command: [echo, same]")
    with pytest.raises(KeyboardInterrupt):
        twinrun.check(probe, runs=3, progress=interrupt_at("bare run 3"))
    damaged, whole = sorted(lab.captures.iterdir())
    (damaged / "outputs" / "stdout").write_text("changed")
    names = {each.folder.name for each in twinrun.check(probe, runs=3).captures}
    assert (damaged.name in names, whole.name in names) == (False, True)


def test_a_hunt_that_resumes_repeats_none_of_its_runs_and_leaves_no_trials(lab):
    count = lab.folder / "count"
    source = f"""
        int main(void) {{
            unsigned drawn;
            FILE *count = fopen("{count}", "a");
            fputc('x', count), getentropy(&drawn, 4), printf("%u", drawn);
        }}"""
    probe = lab.probe("", source)
    with pytest.raises(KeyboardInterrupt):
        twinrun.hunt(probe, runs=2, progress=interrupt_at("run 8,"))
    assert len(count.read_text()) == 7
    result = twinrun.hunt(probe, runs=2)
    assert [each.function for each in result.inputs] == ["getentropy"]
    assert len(count.read_text()) == result.runs
    assert not list((folders.state() / "trials").iterdir())
