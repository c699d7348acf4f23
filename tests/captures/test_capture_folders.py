import hashlib
import json
import random
import shutil
import subprocess
from pathlib import Path

import pytest

import twinrun
from twinrun.captures.capture import member
from twinrun.captures.faults import faults

FORMAT_1 = Path(__file__).with_name("format-1")


@pytest.fixture
def capture(lab):
    return Path(shutil.copytree(FORMAT_1, lab.folder / "copy"))


def rewrite(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    content = json.dumps(manifest).encode()
    (folder / "manifest.json").write_bytes(content)
    (folder / "manifest.sha256").write_text(hashlib.sha256(content).hexdigest())


def test_a_capture_of_format_1_opens_whole():
    capture = twinrun.open_capture(FORMAT_1)
    assert (twinrun.verify(FORMAT_1), faults(capture), capture.arm) == ([], [], "pin")
    assert capture.output("stdout").read_text() == "8 9\n"
    assert [
        (each.seq, each.hook, each.fields["name"], each.fields["used"], each.fields["next"])
        for each in twinrun.events(capture)
    ] == [
        (0, "seed", "first", 7, 8),
        (1, "seed", "second", 8, 9),
    ]


@pytest.mark.parametrize(
    ("harm", "problem"),
    [
        (lambda folder: (folder / "outputs/stdout").write_text("8 0\n"), "outputs/stdout has been changed"),
        (lambda folder: next(folder.glob("events/*entry.bin")).unlink(), "entry.bin is missing"),
        (lambda folder: (folder / "outputs/more").touch(), "outputs/more has been added"),
        (lambda folder: (folder / "manifest.json").write_text("{}"), "manifest.json has been changed"),
        (lambda folder: (folder / "INCOMPLETE").touch(), "incomplete"),
        (
            lambda folder: rewrite(folder, lambda m: m["run"]["recording"].update(count=5)),
            "1 events were lost",
        ),
    ],
)
def test_verify_finds_damage_and_diff_never_calls_a_damaged_capture_equal(lab, capture, harm, problem):
    harm(capture)
    assert problem in lab.cli("verify", capture, status=1).stdout
    with pytest.raises(twinrun.UsageError):
        twinrun.diff(capture, FORMAT_1)


def test_a_lost_event_is_a_fault(capture):
    rewrite(capture, lambda manifest: manifest["run"]["recording"].update(count=5))
    assert faults(twinrun.open_capture(capture)) == ["1 events were lost"]


def test_a_capture_of_a_later_format_asks_for_a_later_twinrun(capture):
    rewrite(capture, lambda manifest: manifest.update(format=99))
    with pytest.raises(twinrun.UsageError, match="newer twinrun"):
        twinrun.open_capture(capture)


def test_a_scrambled_event_log_is_read_or_refused_but_never_crashes_the_reader(capture):
    chance, files = random.Random(1), {path: path.read_bytes() for path in sorted(capture.glob("events/*"))}
    outcomes = set()
    for _ in range(1500):
        path = chance.choice(list(files))
        data = bytearray(files[path])
        for _ in range(chance.randint(1, 4)):
            data[chance.randrange(len(data))] = chance.choice([0, 1, 0x22, 0x7F, 0xFF, chance.randrange(256)])
        path.write_bytes(data[: chance.choice([None, None, None, chance.randrange(len(data))])])
        try:
            outcomes.add(len([json.dumps(event.as_json()) for event in twinrun.events(capture)]))
        except twinrun.UsageError as error:
            outcomes.add("damaged" in error.cause)
        path.write_bytes(files[path])
    assert outcomes == {2, True}


@pytest.mark.parametrize(
    "name", ["../x", "/etc/x", "outputs/../../x", "outputs//x", "manifest.json", "outputs/a\0", ".git/config"]
)
def test_a_name_from_a_guest_cannot_lead_out_of_the_capture(tmp_path, name):
    with pytest.raises(ValueError, match="cannot be a file"):
        member(tmp_path, name)


def test_what_git_would_commit_holds_no_secret(lab, guest, monkeypatch):
    monkeypatch.setenv("INHERITED", "secret-inherited")
    probe = """
        command: [sh, -c, 'read typed; env >&2; echo $typed >&2; echo x']
        env: {DECLARED: secret-declared}
        steps: [{send: secret-typed}]
        hooks: {h: getpid}"""
    folder = twinrun.check(lab.probe(probe), guest=guest, runs=2).captures[0].folder
    assert b"secret-declared" in (folder / "private/stderr").read_bytes()
    subprocess.run("git init -q && git add .", shell=True, cwd=lab.captures, check=True)
    found = subprocess.run(
        ["git", "grep", "-l", "-e", "secret-", "-e", str(lab.folder)], cwd=lab.captures, capture_output=True
    )
    assert (found.returncode, found.stdout) == (1, b"")


def test_what_a_program_sends_back_stays_text_in_the_terminal(lab, guest):
    c = r"""
        void f(char *text) {}
        int main() { f("\e[2J[bold]x"); fputs("\e]0;title\a", stderr);
          fclose(fopen("\e[31m\n$(x).out", "w")); return 1; }"""
    probe = lab.probe("outputs: ['*.out']\nhooks: {f: {at: f, fields: {text: {string: arg0}}}}", c)
    (folder,) = lab.json("run", probe, "--guest", guest, status=3)["captures"]
    shown = lab.cli("show", folder).stdout
    assert "\x1b" not in shown
    assert r"\x1b[2J[bold]x" in shown
    assert twinrun.verify(folder) == []


def test_show_gives_each_field_under_its_name_and_diff_names_what_differs(lab):
    probe = lab.stand_in()
    a, b = (lab.json("run", probe)["captures"][0] for _ in range(2))
    lines = list(map(json.loads, lab.cli("show", a, "--jsonl").stdout.splitlines()))
    assert [(each["seq"], each["hook"], each["net_id"]) for each in lines] == [
        (0, "RunAI", 32),
        (1, "RunAI", 496),
        (2, "RunAI", 512),
    ]
    assert lab.json("diff", a, a)["equal"] is True
    paths = " ".join(each["path"] for each in lab.json("diff", a, b, status=1)["differences"])
    assert "RunAI" in paths
    assert "ResRoll" in paths


def test_a_name_that_the_terminal_cannot_show_is_escaped(lab, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert r"caf\xe9" in lab.cli("run", lab.probe("command: [sh, -c, 'echo x > café']\noutputs: café")).stdout


def test_verify_takes_a_whole_store_and_names_the_capture_that_is_damaged(lab):
    sound, damaged = (twinrun.run(lab.probe("command: [echo, x]")).capture for _ in range(2))
    assert lab.json("verify")["whole"]
    damaged.output("stdout").write_text("y")
    problems = lab.json("verify", "captures", status=1)["problems"]
    assert problems == {str(sound.folder): [], str(damaged.folder): ["outputs/stdout has been changed"]}
