"""Prints every budget beside its peer or floor: `uv run scripts/benchmarks/all.py [NAME...]`."""

import sys
from importlib import import_module

from figures import Figure
from timing import own_home

BENCHMARKS = (
    "recording",
    "memory",
    "processes",
    "fleet",
    "verdicts",
    "save_diff",
    "capture_diff",
    "trace_diff",
    "tracing",
    "engine_match",
    "startup",
)


def _ratio(value: float) -> str:
    return f"1/{1 / value:.3g}" if value < 0.1 else f"{value:.3g}"


def _amount(value: float, unit: str) -> str:
    decimals = 0 if value >= 100 else 2
    return f"{value:,.{decimals}f} {unit}"


def _budget(figure: Figure) -> str:
    if not figure.budget:
        return "none"
    bound = "at most" if figure.lower_is_better else "at least"
    text = f"{bound} {_ratio(figure.budget)}"
    return text if figure.holds else f"{text}: **missed**"


def _row(figure: Figure) -> str:
    beside = f"{_amount(figure.reference, figure.unit)}, {figure.reference_name}"
    cells = [figure.name, _amount(figure.ours, figure.unit), beside, _ratio(figure.ratio), _budget(figure)]
    return f"| {' | '.join(cells)} |"


def main(names: list[str]) -> int:
    missed = False
    print("| What | twinrun | Beside | Ratio | Budget |\n|---|---|---|---|---|")
    for name in names or BENCHMARKS:
        with own_home():
            figures = import_module(name).measure()
        for figure in figures:
            print(_row(figure), flush=True)
            if not figure.holds:
                missed = True
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
