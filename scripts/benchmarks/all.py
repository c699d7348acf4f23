"""Prints every budget beside its peer or floor: `uv run scripts/benchmarks/all.py [NAME...]`."""

import sys
from importlib import import_module

from figures import Figure
from timing import own_home

BENCHMARKS = ("recording", "memory", "processes", "fleet", "save_diff", "capture_diff", "startup")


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
    missed = 0
    print("| What | twinrun | Beside | Ratio | Budget |\n|---|---|---|---|---|")
    for name in names or BENCHMARKS:
        with own_home():
            figures = import_module(name).measure()
        for each in figures:
            print(_row(each), flush=True)
            missed += not each.holds
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
