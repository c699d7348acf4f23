"""Prints every budget beside its peer or floor: `uv run scripts/benchmarks/all.py [NAME...]`."""

import compileall
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import twinrun
from twinrun import folders

BENCHMARKS = ("recording", "processes", "fleet", "save_diff", "capture_diff", "startup")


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
            ours, theirs = (
                f"{value:,.{0 if value >= 100 else 2}f} {each.unit}" for value in (each.ours, each.reference)
            )
            ratio, budget = (
                f"1/{1 / value:.3g}" if value < 0.1 else f"{value:.3g}" for value in (each.ratio, each.budget)
            )
            bound = f"{'at most' if each.lower_is_better else 'at least'} {budget}{'' if each.holds else ': **missed**'}"
            print(
                f"| {each.name} | {ours} | {theirs}, {each.reference_name} | {ratio} | {bound} |", flush=True
            )
            missed += not each.holds
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
