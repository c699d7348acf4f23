"""Names threads that share a generator, or that race each other to an output."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby

from twinrun.hunting.causes.activity import Activity, Turn
from twinrun.hunting.finding import Cause

_NAMED_CALLERS = 3


def shared_generators(runs: Sequence[Activity], own_hooks: Collection[str] = ()) -> list[Cause]:
    """Return a cause for each generator, or hook of the probe's, whose threads take their turns in varying order."""
    causes = []
    for key in dict.fromkeys(key for run in runs for key in run.draws):
        turns = [run.draws.get(key, []) for run in runs]
        if _take_turns_differently(turns):
            _, name = key
            what = f"call the hook {name}" if name in own_hooks else f"share the generator of {name}"
            seen = f"{_who(turns)} {what}, in another order from run to run. {_callers(turns)}"
            remedy = "Have the program use one thread, or give each thread a generator of its own."
            causes.append(Cause("threads", seen, remedy, subject=name))
    return causes


def racing_writers(
    runs: Sequence[Activity], differing: Collection[str], shuffled: Collection[str]
) -> list[Cause]:
    """Return a cause for each of the `differing` outputs that several threads write in varying order.

    `shuffled` are the outputs that have the same lines in another order. That shows a race even among threads which
    do exactly the same, and so cannot be told apart.
    """
    causes = []
    for output in differing:
        turns = [_writes_to(output, run) for run in runs]
        if _take_turns_differently(turns) or (output in shuffled and max(map(_threads, turns)) > 1):
            seen = (
                f"{_who(turns)} race to write {output}, in another order from run to run. {_callers(turns)}"
            )
            remedy = "Have the program use one thread, or compare an output that it writes in a fixed order."
            causes.append(Cause("threads", seen, remedy, subject=output))
    return causes


def _writes_to(output: str, run: Activity) -> list[Turn]:
    """Return the writes to an output, by whatever path the program opened it."""
    ending = "/" + output.removeprefix("files/")
    names = [name for name in run.writes if f"/{name}".replace("\\", "/").endswith(ending)]
    return [turn for name in names for turn in run.writes[name]]


def _take_turns_differently(runs: Sequence[list[Turn]]) -> bool:
    """Return whether the threads follow each other in another order in some run.

    How many turns a thread has in a row does not count, unless it has as many in all in every run, since another
    cause can change that. Nor does it count that one run goes on for longer.
    """
    orders = [_order(turns) for turns in runs if _threads(turns) > 1]
    if len({tuple(sorted(Counter(order).items())) for order in orders}) > 1:
        orders = [[thread for thread, _ in groupby(order)] for order in orders]
    longest = max(orders, key=len, default=[])
    return any(order != longest[: len(order)] for order in orders)


def _order(turns: list[Turn]) -> list[tuple[str, int, str]]:
    """Return who had each turn. A thread is known by its first caller and by how many threads came before it."""
    known: dict[int, tuple[str, int, str]] = {}
    return [known.setdefault(turn.thread, (turn.process, len(known), turn.caller)) for turn in turns]


def _threads(turns: list[Turn]) -> int:
    return len({turn.thread for turn in turns})


def _who(runs: Sequence[list[Turn]]) -> str:
    busiest = max(runs, key=_threads)
    are_processes = len({turn.process for turn in busiest}) == _threads(busiest)
    return f"{_threads(busiest)} {'processes' if are_processes else 'threads'}"


def _callers(runs: Sequence[list[Turn]]) -> str:
    callers = list(dict.fromkeys(turn.caller for turns in runs for turn in turns))
    return f"They call from {', '.join(callers[:_NAMED_CALLERS])}."
