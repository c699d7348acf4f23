"""Prints every budget beside its peer or floor: `uv run scripts/benchmarks/all.py [NAME...]`."""

import compileall
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from figures import Figure

import twinrun
from twinrun import folders

BENCHMARKS = (
    "recording",
    "memory",
    "processes",
    "fleet",
    "save_diff",
    "capture_diff",
    "stored_runs",
    "startup",
)


def _ratio(value: float) -> str:
    return f"1/{1 / value:.3g}" if value < 0.1 else f"{value:.3g}"


def _row(figure: Figure) -> str:
    ours, theirs = (
        f"{each:,.{0 if each >= 100 else 2}f} {figure.unit}" for each in (figure.ours, figure.reference)
    )
    budget = (
        f"at {'most' if figure.lower_is_better else 'least'} {_ratio(figure.budget)}"
        if figure.budget
        else "none"
    )
    cells = [figure.name, ours, f"{theirs}, {figure.reference_name}", _ratio(figure.ratio), budget]
    return f"| {' | '.join(cells)}{'' if figure.holds else ': **missed**'} |"


def main(names: list[str]) -> int:
    compileall.compile_dir(Path(twinrun.__file__).parent, quiet=1)  # As it is once installed.
    os.environ["TWINRUN_CACHE"] = str(folders.cache())
    missed = 0
    print("| What | twinrun | Beside | Ratio | Budget |\n|---|---|---|---|---|")
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as home:
            os.environ["TWINRUN_HOME"] = home  # The user's guests stay out of it.
            figures = import_module(name).measure()
        for each in figures:
            print(_row(each), flush=True)
            missed += not each.holds
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
