"""Takes the runs that look for what the search among calls cannot see. causes/ has the rules that read them."""

from collections.abc import Sequence
from dataclasses import replace

from twinrun.captures.capture import Capture
from twinrun.captures.notes import read_notes
from twinrun.compare.files import Difference
from twinrun.diffing.results import compare_results, result_of
from twinrun.errors import UsageError
from twinrun.formats.wrapping import read_content, within
from twinrun.hunting.causes import addresses, files, memory, threads, unhooked
from twinrun.hunting.causes.activity import Activity, activity_of, observers
from twinrun.hunting.finding import Cause
from twinrun.hunting.trials import Held, Trials

_OBSERVED_RUNS = 4


def follows_a_clock(trials: Trials, watched: Capture) -> bool:
    """Return whether a program whose runs agree today gives another result with its clocks shaken, as a date does."""
    if not trials.candidates("clock"):
        return False
    return trials.questions((), shaken=True) not in (None, result_of(watched))


def look_for_uninitialised_memory(trials: Trials, held: Held) -> Cause | None:
    """Run the pinned program with its fresh memory filled in two ways, and return a cause if the outputs follow."""
    captures: list[Capture] = []
    runs: list[memory.FilledRun] = []
    while len(runs) < len(memory.FILLS):
        fills = memory.FILLS[len(runs) : len(runs) + memory.BATCH]
        batch = trials.take_pinned([replace(held, fill=fill) for fill in fills], {}, "filling fresh memory")
        if len(batch) < len(fills):
            return None
        captures += batch
        # Only the first batch is compared byte by byte, so the later outputs are not read.
        runs += [
            memory.FilledRun(fill, result_of(capture), {} if runs else _contents(capture))
            for fill, capture in zip(fills, batch, strict=True)
        ]
        if places := memory.following_bytes(runs):
            return memory.uninitialised_memory(places)
        if not memory.result_follows(runs):
            return None
    return memory.uninitialised_memory(compare_results(captures[0], captures[1]).differences)


def look_for_causes(trials: Trials, a: Capture, b: Capture, differences: Sequence[Difference]) -> list[Cause]:
    """Return what can be seen of why `a` and `b` differ, though they had every pin."""
    runs = _observe(trials, _OBSERVED_RUNS)
    ours, theirs = _contents(a), _contents(b)
    differing = [name for name in ours if ours[name] != theirs.get(name)]
    shuffled = [
        name
        for name in differing
        if sorted(ours[name].splitlines()) == sorted(theirs.get(name, b"").splitlines())
    ]
    return [
        *threads.shared_generators(runs, trials.probe.spec.hooks),
        *threads.racing_writers(runs, differing, shuffled),
        *files.changing_files(runs),
        *addresses.printed_addresses(differences, read_notes(a), read_notes(b)),
        *unhooked.unhooked_programs(runs),
    ]


def look_for_first_runs_state(trials: Trials, results: Sequence[str]) -> list[Cause]:
    """Return a cause if these results, in the order of their runs, are those of a first run that left something."""
    if not files.only_first_differs(results):
        return []
    has_own_folder = trials.probe.spec.directory is not None
    return [
        cause
        for later in _observe(trials, 1)
        for cause in files.left_by_first_run(later, len(results) - 1, has_own_folder=has_own_folder)
    ]


def _observe(trials: Trials, runs: int) -> list[Activity]:
    catalogue, own_hooks = trials.pinning.catalogue, trials.probe.spec.hooks
    observed = observers(catalogue, own_hooks)
    hooks = {name: observer.hook() for name, observer in observed.items()}
    captures = trials.take_pinned([trials.held] * runs, hooks, "observing files and threads", in_turn=True)
    return [activity_of(capture, catalogue, observed, own_hooks) for capture in captures]


def _contents(capture: Capture) -> dict[str, bytes]:
    """Return the unpacked bytes of a run's outputs, with each member of an archive under a name of its own.

    An output that is too large or damaged has none.
    """
    contents: dict[str, bytes] = {}
    for name in capture.outputs:
        try:
            parts = read_content(capture.output(name)).payload
        except UsageError:
            continue
        contents |= {within(name, part): content for part, content in parts.items()}
    return contents
