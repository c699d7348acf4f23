"""Times the commands that take any probe or capture, on a small one and at ten times the usual size."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from cells import both, call, lay, markdown
from loopback import loopback_guests
from timing import command_seconds, hash_all

import twinrun

STORED, SEEDS = 10_000, 4


class Sizes(NamedTuple):
    """The arguments of programs/busy.c."""

    hooks: int = 1
    threads: int = 1
    calls: int = 10
    output_bytes: int = 10


CASES = {
    "Small": Sizes(),
    "100 hooks, 1M calls": Sizes(hooks=100, calls=1_000_000),
    "8 threads, 1M calls": Sizes(threads=8, calls=1_000_000),
    "100 MB output": Sizes(output_bytes=100_000_000),
    "10,000 stored": Sizes(),
}
PROBE = Path("probe.yaml")
CommandRows = Iterator[tuple[str, str]]


def _fill(store: Path, capture: Path) -> None:
    """Fill the store with runs of other probes, which is what a lab's store mostly holds."""
    for number in range(STORED):
        shutil.copytree(capture, store / f"20200101-000000.000-other-{number:08x}", copy_function=os.link)


def _running(store: Path, guest: str) -> CommandRows:
    """Time the commands that take runs.

    Each starts from the store as it was, so that none resumes or has the history of another.
    """
    before = set(store.iterdir())

    def clear() -> None:
        for path in set(store.iterdir()) - before:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()

    verbs: list[tuple[str, list[object], Callable[..., object]]] = [
        ("run", [], twinrun.run),
        ("check", [], twinrun.check),
        ("hunt", [], twinrun.hunt),
        ("sweep", ["--seeds", SEEDS], partial(twinrun.sweep, seeds=SEEDS)),
    ]
    for label, where in (("", "local"), (", SSH", guest)):
        for verb, options, function in verbs:
            words = [verb, PROBE, *options, "--guest", where, "--captures", store]
            cell = both(words, partial(function, PROBE, guest=where, captures=store), after=clear)
            yield f"`{' '.join(map(str, [verb, *options]))}`{label}", cell
        yield (
            f"`doctor PROBE`{label}",
            both(["doctor", PROBE, "--guest", where], partial(twinrun.doctor, PROBE, guest=where)),
        )


def _reading(store: Path, a: Path, b: Path) -> CommandRows:
    """Time the commands that only read captures. `a` and `b` are equal."""
    yield "`verify`", both(["verify", a], partial(twinrun.verify, a))
    yield "`open_reference`", f"- / {call(partial(twinrun.open_reference, a))}"
    yield "`diff`, equal", both(["diff", a, b], partial(twinrun.diff, a, b))
    yield "Floor: hash one capture", call(partial(hash_all, a))
    yield "`show` / `open_capture`", both(["show", a], partial(twinrun.open_capture, a))
    yield "`show --jsonl` / `events`", both(["show", a, "--jsonl"], partial(twinrun.events, a))
    formats = ("json", "parquet", "csv", "jsonl")
    for kind in formats:
        export = partial(twinrun.export, a, "export", format=kind)
        yield f"`export --format {kind}`", both(["export", a, "--format", kind, "-o", "export"], export)
    yield (
        "Floor: write that JSON Lines file",
        call(partial(Path("export").write_bytes, Path("export").read_bytes())),
    )
    pages: tuple[Any, ...] = ("html", "markdown", "junit")
    for kind in pages:
        report = partial(twinrun.report, format=kind, captures=store)
        yield f"`report --format {kind}`", both(["report", "--format", kind, "--captures", store], report)
    yield "`runs`, the newest 20", both(["runs", "--captures", store], partial(twinrun.runs, store, limit=20))
    yield "`runs --json`, all", both(["runs", "--json", "--captures", store], partial(twinrun.runs, store))
    yield (
        "Floor: parse every manifest",
        call(lambda: (json.loads(file.read_bytes()) for file in store.glob("*/manifest.json"))),
    )


def _column(command: list[object], hooks: int, store: Path, guest: str, *, crowded: bool) -> dict[str, str]:
    """Time every command on one probe, and return the cells by their rows' headings."""
    recorded = {
        f"f{n}": {"at": f"f{n}", "fields": {"x": "arg0", "y": "ret"}} for n in range(100, 100 + hooks)
    }
    pinned = {"srand": {"at": "srand", "fields": {"seed": "arg0"}, "pin": "seed"}}
    PROBE.write_text(json.dumps({"command": command, "hooks": recorded | pinned}))
    first = twinrun.run(PROBE, captures=store, guest=guest).capture.folder  # It also uploads the agent.
    if crowded:
        _fill(store, first)
    cells = {"Floor: the program alone": f"{command_seconds(*command):.2f}", **dict(_running(store, guest))}
    checked = twinrun.check(PROBE, captures=store).captures
    *_, a, b = (capture.folder for capture in checked if capture.arm == "pin")
    return cells | dict(_reading(store, a, b))


def table() -> str:
    program, columns = lay("busy"), {}
    with loopback_guests() as (guest,):
        for label, sizes in CASES.items():
            with tempfile.TemporaryDirectory() as store:
                command: list[object] = [str(program), *sizes]
                columns[label] = _column(command, sizes.hooks, Path(store), guest, crowded="stored" in label)
    return markdown(columns)
