"""No command's output costs the user another file, and `-` is standard output."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import twinrun
from support.programs import Lab
from twinrun.captures.output_file import output_file, write_output
from twinrun.captures.store import Store
from twinrun.errors import UsageError
from twinrun.standin.demo import lay_stand_in

SOURCE = 'int words[4]; void f(void *p) {} int main(void) { f(words); puts("steady"); }'
PROBE = "hooks: {f: {at: f, fields: {w: {walk: {start: arg0, compiler: 2012, container: object, size: 16}}}}}"


@pytest.fixture(scope="module")
def checks(tmp_path_factory):
    """Two checks of one probe, which give each command two different things to write."""
    lab = Lab(tmp_path_factory.mktemp("checks"))
    probe = lab.probe(PROBE, SOURCE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TWINRUN_HOME", str(tmp_path_factory.mktemp("home")))
        return [twinrun.check(probe, runs=2, captures=lab.captures) for _ in range(2)]


def logged(check):
    return [each.folder for each in check.captures if each.arm == "log"]


WRITERS = {
    "export": lambda check, to, **options: twinrun.export(logged(check)[0], to, **options),
    "mask": lambda check, to, **options: twinrun.mask(logged(check), write=to, **options),
    "report": lambda check, to, **options: twinrun.report(check.finding).write(to, **options),
}
COMMANDS = {
    "export": lambda check: ["export", logged(check)[0], "-o"],
    "mask": lambda check: ["mask", *logged(check), "--write"],
    "report": lambda check: ["report", check.finding, "-o"],
}


@pytest.mark.parametrize("command", WRITERS)
def test_a_command_replaces_its_own_output_until_the_user_edits_it(lab, checks, command):
    write, path = WRITERS[command], Path("out")
    write(checks[0], path)
    first = path.read_bytes()
    write(checks[1], path)
    assert path.read_bytes() != first
    path.write_bytes(edited := path.read_bytes() + b"\nmy note\n")
    with pytest.raises(UsageError, match="--force"):
        write(checks[0], path)
    assert (path.read_bytes(), list(lab.folder.iterdir())) == (edited, [path.absolute()])


@pytest.mark.parametrize("command", COMMANDS)
def test_only_force_replaces_a_probe_and_a_dash_prints_the_same_bytes(lab, checks, command):
    probe, words = lab.write("probe.yaml", "command: [mine]"), COMMANDS[command](checks[0])
    assert "may hold your own work" in lab.cli(*words, probe, status=2).stderr
    assert probe.read_text() == "command: [mine]"
    lab.cli(*words, probe, "--force")
    assert lab.cli(*words, "-").stdout == probe.read_text("utf-8")
    assert list(lab.folder.iterdir()) == [probe]


@pytest.mark.parametrize("command", WRITERS)
def test_not_even_force_writes_into_another_capture_or_through_a_link_to_it(lab, checks, command):
    other = Path(shutil.copytree(logged(checks[1])[0], "other"))
    Path("link").symlink_to(other / "manifest.json")
    unfinished = Store("store").begin("running")
    for path in (other / "manifest.json", other / "outputs/new/file", Path("link"), unfinished / "file"):
        with pytest.raises(UsageError, match="lies in a capture"):
            WRITERS[command](checks[0], path, force=True)
    assert twinrun.verify(other) == []


def test_neither_a_store_nor_a_hunted_probe_nor_the_demo_goes_into_a_capture(lab, checks):
    other, probe = Path(shutil.copytree(logged(checks[0])[0], "other")), lab.probe("command: [echo, x]")
    before = sorted(other.rglob("*"))
    for write in (
        lambda: twinrun.run(probe, captures=other),
        lambda: twinrun.hunt(probe, write=other / "pinned.yaml", force=True),
        lambda: lay_stand_in(other / "demo", force=True),
    ):
        with pytest.raises(UsageError, match="lies in a capture"):
            write()
    assert sorted(other.rglob("*")) == before


def test_an_output_is_its_commands_own_only_at_the_path_where_it_was_written(lab):
    write_output(Path("out"), b"one", "export")
    shutil.copy("out", "kept")
    for path, command in [("out", "report"), ("kept", "export"), ("out", None)]:
        with pytest.raises(UsageError, match="--force"):
            write_output(Path(path), b"two", command)


@pytest.mark.parametrize("earlier", ["", "new"])
def test_a_file_that_is_empty_or_already_right_is_no_obstacle_and_keeps_its_mode(lab, earlier):
    path = lab.write("out", earlier)
    path.chmod(0o600)
    write_output(path, b"new", "export")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_file_that_appears_while_the_output_is_made_is_kept(lab):
    with pytest.raises(UsageError, match="--force"), output_file(Path("out"), "export"):
        lab.write("out", "mine")
    assert Path("out").read_text() == "mine"


def test_writing_to_dev_stdout_adds_to_the_file_that_the_shell_opened(lab, checks):
    log = lab.write("log", "earlier\n")
    with log.open("ab") as stream:
        words = [sys.executable, "-m", "twinrun", *COMMANDS["export"](checks[0]), "/dev/stdout"]
        subprocess.run(words, stdout=stream, check=True)
    assert json.loads(log.read_text().removeprefix("earlier\n"))["arm"] == "log"


def test_json_and_a_dash_cannot_share_standard_output(lab, checks):
    assert "both want" in lab.cli(*COMMANDS["export"](checks[0]), "-", "--json", status=2).stderr


def test_the_demo_keeps_a_probe_that_the_user_has_changed(lab):
    probe = lay_stand_in(lab.folder)
    shipped = lay_stand_in(lab.folder).read_text()
    probe.write_text("mine")
    assert "--force" in lab.cli("demo", "--folder", ".", status=2).stderr
    assert probe.read_text() == "mine"
    assert lay_stand_in(lab.folder, force=True).read_text() == shipped


def test_a_hunt_prints_a_probe_that_works_from_the_current_folder(lab):
    probe = lab.probe("", 'int main(void) { unsigned x; getentropy(&x, 4); printf("%u", x); }')
    done = lab.cli("hunt", probe, "--write", "-", "--runs", 3)
    assert "reproducible-when-pinned" in done.stderr
    assert not Path("-").exists()
    assert twinrun.run(lab.write("pinned.yaml", done.stdout)).capture.calls
