"""Times the commands that need inputs of their own: a generator, walks, two files or a binary."""

import json
import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import ziglang  # type: ignore[import-untyped]
from cells import both, call, lay, markdown
from timing import hash_all

import twinrun

Row = tuple[str, str, list[Path]]
"""A row's heading, its cell, and the files that the command must read."""
TEMPLATE = (
    "{% for turn in turns %}{% for c in turn.commands %}{{ c.player }} {{ c.step }}\n{% endfor %}{% endfor %}"
)


def _captures(name: str, size: int, count: int) -> list[Path]:
    return [twinrun.run(f"{name}.yaml", variables={"size": str(size)}).capture.folder for _ in range(count)]


def _draws(size: int) -> Iterator[Row]:
    (a,) = _captures("draws", size, 1)
    yield "`ledger`: 10 draws, 1M", both(["ledger", a], partial(twinrun.ledger, a)), [a]


def _walks(size: int) -> Iterator[Row]:
    a, b = _captures("walks", size, 2)
    yield (
        "`mask`: 20 elements, 10,000",
        both(["mask", a, b, "--write", "mask.yaml"], partial(twinrun.mask, [a, b])),
        [a, b],
    )
    masked = partial(twinrun.diff, a, b, mask="mask.yaml")
    yield "`diff --mask`: the same", both(["diff", a, b, "--mask", "mask.yaml"], masked), [a, b]
    yield "`show` / `check_commands`: the same", both(["show", a], partial(twinrun.check_commands, a)), [a]
    yield (
        "`show --jsonl` / `batches`: the same",
        both(["show", a, "--jsonl"], partial(twinrun.batches, a)),
        [a],
    )
    yield (
        "`export` / `export_document`: the same",
        both(["export", a], partial(twinrun.export_document, a)),
        [a],
    )
    Path("template.j2").write_text(TEMPLATE)
    filled = partial(twinrun.export, a, "export", template="template.j2")
    yield "`export --template`: the same", both(["export", a, "--template", "template.j2"], filled), [a]
    seeds = partial(twinrun.export, a, "export", format="ai-seed")
    yield "`export --format ai-seed`: 1 seed, 500", both(["export", a, "--format", "ai-seed"], seeds), [a]


def _files(size: int) -> Iterator[Row]:
    """Time `diff` on pairs of files that differ in one place, two thirds of the way through."""
    draw = random.Random(1)
    units = [
        {"id": n, "name": f"Unit {n}", "place": [draw.random(), draw.random()]} for n in range(size // 90)
    ]
    contents = {
        "JSON": json.dumps({"units": units}).encode(),
        "text": b"".join(b"Unit %d is at %r\n" % (n, draw.random()) for n in range(size // 38)),
        "bytes": draw.randbytes(size * 5 // 6) + b"Unit".ljust(size // 6),
    }
    del units
    a, b = Path("a"), Path("b")
    for kind, content in contents.items():
        at = content.index(b"Unit", 2 * len(content) // 3)
        a.write_bytes(content)
        b.write_bytes(content[:at] + b"Ship" + content[at + 4 :])
        yield f"`diff` of {kind}: 1 kB, 100 MB", both(["diff", a, b], partial(twinrun.diff, a, b), 1), [a, b]


def _binary(size: int) -> Iterator[Row]:
    """Time `scan` on a tiny program if `size` is 0, and otherwise on Zig's compiler."""
    zig = Path(ziglang.__file__).with_name("zig")
    file = zig if size else Path("draws")
    label = f"`scan`: a tiny program, Zig's {zig.stat().st_size / 1e6:.0f} MB"
    yield label, both(["scan", file], partial(twinrun.scan_file, file)), [file]


INPUTS: dict[Callable[[int], Iterator[Row]], tuple[int, int]] = {
    _draws: (10, 1_000_000),
    _walks: (1, 500),
    _files: (1000, 100_000_000),
    _binary: (0, 1),
}
"""Each group of rows, with the sizes of its small input and its large one."""


def table() -> str:
    lay("draws")
    lay("walks")
    small: dict[str, str] = {}
    large, floor = {}, {}
    for rows, (small_size, large_size) in INPUTS.items():
        small |= {heading: cell for heading, cell, _ in rows(small_size)}
        for heading, cell, read in rows(large_size):
            large[heading], floor[heading] = cell, call(partial(hash_all, *read))
    return markdown({"Small": small, "Large": large, "Floor: hash the large input": floor})
