"""Runs the fenced blocks of a page, in order, as a reader would.

| Language | Is |
|---|---|
| `sh` | Commands, one a line. One that ends in `&` goes on until the page ends |
| `console` | `$ command` lines, each followed by lines of its output |
| `text` | Lines of the last command's output |
| `python` | Executed |
| `yaml` | Loaded and planned as part of the stand-in's probe |
| `toml` | Its entry points are published |

Shown lines must appear in that order, among others. Blanks do not count, `...` matches anything, and a
number after `0x` matches any other. Comments before a block, which a reader does not see, say the rest:

| Comment | Says |
|---|---|
| `not run: WHY` | It needs Windows, the real game or another machine |
| `figure` | It is no example |
| `given: NAME` | What the reader has by now: a fixture of tests/manual/conftest.py |
| `first: COMMAND` | The same, as a command |
| `file: PATH` | It is that file, for later blocks to use |
| `amends: PATH` | It is merged into that YAML file |
| `load as: guests` or `mask` | It is not part of a probe |
| `exit: N` | The status of its last command |
| `numbers vary` | Any number that it shows matches any other |
"""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from support.programs import CONFIGS
from twinrun.guests import registry
from twinrun.probe.load import load_probe
from twinrun.probe.plan import make_plan
from twinrun.structures.masks import read_mask

ROOT = CONFIGS.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(CONFIGS.rglob("*.md"))]
MARKS = {"not run", "figure", "given", "first", "file", "amends", "load as", "exit", "numbers vary"}
_ELSEWHERE = re.compile(r"\w@\w|\b(?!127\.0\.0\.1\b)\d+(\.\d+){3}\b|guest add (?!.*--ssh-config)")


@dataclass(frozen=True)
class Example:
    line: int
    language: str
    code: str
    marks: dict[str, list[str]]

    def mark(self, name, default=None):
        return self.marks.get(name, [default])[-1]

    @property
    def runs(self):
        return "figure" not in self.marks and not self.mark("not run")


def examples(text):
    found, marks = [], {}
    for token in MarkdownIt().parse(text):
        if token.type in ("fence", "code_block"):
            found.append(Example(token.map[0] + 1, token.info.strip(), token.content, marks))
        if token.type != "html_block":
            marks = {}
            continue
        for comment in re.findall(r"<!--(.*?)-->", token.content, re.S):
            name, _, value = map(str.strip, comment.partition(":"))
            assert name in MARKS, f"there is no mark {name!r}"
            marks.setdefault(name, []).append(value)
    return found


def assert_shown(shown, output, numbers_vary=False):
    varying = r"0x[0-9a-f]+" + r"|\b[0-9a-f]*\d[0-9a-f]*(?:[,.]\d+)*\b" * numbers_vary

    def plain(text):
        return [" ".join(re.sub(varying, "#", line).split()) for line in text.splitlines() if line.strip()]

    rest = iter(plain(output))
    for line in plain(shown):
        pattern = ".*".join(map(re.escape, line.split("...")))
        assert any(re.fullmatch(pattern, each) for each in rest), f"no line {line!r} in:\n{output}"


class Reader(contextlib.ExitStack):
    """Follows a page in the current folder, which holds the stand-in. `give` serves the mark `given`."""

    def __init__(self, give):
        super().__init__()
        self.give, self.folder, self.output = give, Path.cwd(), None

    def follow(self, text):
        found = examples(text)
        for number, example in enumerate(found):
            try:
                self._follow(example, found[number + 1 :])
            except BaseException as error:
                error.add_note(f"In the example at line {example.line}:\n{example.code}")
                raise

    def _follow(self, example, later):
        if not example.runs:
            self.output = None
            return
        for name in example.marks.get("given", []):
            self.give(name)
        for command in example.marks.get("first", []):
            self.shell(command)
        if name := example.mark("file"):
            users = [each.code + str(each.marks.get("first")) for each in later if each.runs]
            assert Path(name).stem in "".join(users), f"no later example uses {name}"
            Path(name).write_text(example.code, "utf-8")
        elif name := example.mark("amends"):
            path = Path(name)
            under = path.rename(path.with_stem(f"{path.stem}-{example.line}"))
            path.write_text(f"include: {under.name}\n{example.code}", "utf-8")
        else:
            run = getattr(self, f"run_{example.language}", None)
            assert run, "this block is neither run nor marked: see tests/support/examples.py"
            run(example)

    def shell(self, command, status=0):
        assert not _ELSEWHERE.search(command), "this could reach another machine: mark it `not run`"
        bash = ["bash", "-e", "-o", "pipefail", "-c"]
        if command.endswith("&"):
            process = subprocess.Popen([*bash, f"exec {command[:-1]}"], start_new_session=True)
            self.callback(process.wait)
            self.callback(os.killpg, process.pid, signal.SIGKILL)
        elif command.startswith("cd "):
            os.chdir(command.split()[1])
        else:
            done = subprocess.run([*bash, command], stdin=subprocess.DEVNULL, capture_output=True, text=True)
            self.output = done.stdout
            assert "Traceback" not in done.stderr, done.stderr
            assert done.returncode == status, f"$ {command}\n{done.stdout}{done.stderr}"

    def _commands(self, example, pairs):
        assert pairs, "it has no command"
        for number, (command, shown) in enumerate(pairs, 1):
            self.shell(command, int(example.mark("exit", 0)) if number == len(pairs) else 0)
            assert_shown(shown, self.output or "", "numbers vary" in example.marks)

    def run_sh(self, example):
        self._commands(example, [(line, "") for line in example.code.replace("\\\n", "").splitlines()])

    def run_console(self, example):
        assert example.code.startswith("$ ")
        self._commands(example, [each.split("\n", 1) for each in re.split(r"(?m)^\$ ", example.code)[1:]])

    def run_text(self, example):
        assert self.output is not None, "no command printed this"
        assert_shown(example.code, self.output, "numbers vary" in example.marks)

    def run_python(self, example):
        assert not _ELSEWHERE.search(example.code), "this could reach another machine: mark it `not run`"
        exec(example.code, {})

    def run_toml(self, example):
        info = self.folder / "example-0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Name: example\nVersion: 0\n")
        groups = tomllib.loads(example.code)["project"]["entry-points"]
        (info / "entry_points.txt").write_text(
            "".join(f"[{group}]\n{name} = {to}\n" for group in groups for name, to in groups[group].items())
        )
        self.enter_context(pytest.MonkeyPatch.context()).setenv("PYTHONPATH", str(self.folder))

    def run_yaml(self, example):
        path = self.folder / "example.yaml"
        path.write_text(example.code, "utf-8")
        {"probe": _load_probe, "guests": _load_guests, "mask": read_mask}[example.mark("load as", "probe")](
            path
        )


def _load_probe(part):
    whole = part.with_stem("whole")
    whole.write_text(f"include: [stand-in.yaml, {part.name}]")
    make_plan(load_probe(whole))


def _load_guests(file):
    """In a home of its own, so that no later command can reach these hosts."""
    with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TWINRUN_HOME", home)
        registry.path().write_bytes(file.read_bytes())
        assert registry.guests()[1:]
