"""The `trace` function, which finds where in its code two runs of a program part."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from twinrun.captures.capture import Capture, refuse_inside_capture
from twinrun.captures.opening import opened
from twinrun.captures.output_file import STANDARD_OUTPUT, write_output
from twinrun.captures.store import DEFAULT, Store, new_id
from twinrun.errors import UsageError
from twinrun.probe.load import Probe, load_probe
from twinrun.probe.withheld import WITHHELD
from twinrun.progress import Progress, quiet
from twinrun.running.guest_choice import GuestChoice
from twinrun.running.pins import FROM_PROBE
from twinrun.running.probe_destination import require_place_for_probe
from twinrun.tracing.drcov import drcov as drcov_of
from twinrun.tracing.plan import Tracing
from twinrun.tracing.probe_text import probe_text
from twinrun.tracing.result import TraceResult
from twinrun.tracing.taking import Runs, Setting, make_setting
from twinrun.verdicts.findings import command_line, keep, near

MOST_ASKED = 200


def trace(
    probe: Path | str,
    *,
    within: str | None = None,
    versus: Mapping[str, str] | None = None,
    modules: Sequence[str] = (),
    runs: int | None = None,
    write: Path | str | None = None,
    force: bool = False,
    drcov: Path | str | None = None,
    seeds: Sequence[str] = (),
    pin_from: Path | str | None = None,
    variables: Mapping[str, str] | None = None,
    guest: str | Sequence[str] = "local",
    jobs: int = 1,
    cluster: str | None = None,
    captures: Path | str = DEFAULT,
    progress: Progress = quiet,
) -> TraceResult:
    """Follow a program's own code in fresh processes, with the probe's pins, and say where the runs part.

    `within` names the hook whose calls are traced. With `versus`, the probe is compared with itself under those
    variables, and not with its twins. `modules` are libraries of the system to trace too. `runs` is how many runs to
    trace: by default 8 to 24, until the answer is sure. The probe that hooks the parting goes to `write`, or else into
    the store. `drcov` is a folder for the coverage of both sides.
    """
    if runs is not None and not 2 <= runs <= MOST_ASKED:
        raise UsageError(f"A trace cannot compare {runs} runs.", f"Ask for 2 to {MOST_ASKED}.")
    modules = [modules] if isinstance(modules, str) else modules
    loaded, store = load_probe(probe, variables), Store(captures)
    settings = _settings(loaded, versus or {}, within, modules)
    _require_usable(loaded, write, drcov, force=force)
    choice = GuestChoice(guest, jobs, cluster)
    plans = [setting.plan for setting in settings]
    with choice.scheduler(f"a trace of {loaded.path.name}", plans, store, progress) as scheduler:
        source = opened(pin_from) if pin_from else None
        tracing = Tracing(Runs(settings, scheduler, store, progress, seeds, source), progress)
        result = tracing.settle(runs)
        result = replace(result, notes=(*result.notes, *scheduler.notes()))
    result = _noting_unknown_modules(result, tracing, modules)
    if result.parting:
        result = write_probe(result, loaded, store, within, write, force=force)
    if drcov and result.outcomes:
        result = replace(result, coverage=_write_coverage(result, tracing, Path(drcov)))
    typed = [
        f"{name}={_public(settings[-1].plan.probe, name, value)}" for name, value in (versus or {}).items()
    ]
    options = {
        "within": within,
        "versus": typed,
        "module": modules,
        "runs": runs,
        "seeds": seeds,
        "pin_from": pin_from,
    }
    return keep(result, store, "trace", loaded, **options, **choice.options())  # type: ignore[arg-type]


def _public(probe: Probe, name: str, value: str) -> str:
    return WITHHELD if name in probe.withheld.variables else value


def _settings(
    probe: Probe, versus: Mapping[str, str], within: str | None, modules: Sequence[str]
) -> list[Setting]:
    if not versus:
        return [make_setting(probe, "", within, modules)]
    other = load_probe(probe.path, {**probe.variables, **versus})
    label = " ".join(f"{name}={_public(other, name, value)}" for name, value in versus.items())
    settings = [
        make_setting(probe, "the probe", within, modules),
        make_setting(other, label, within, modules),
    ]
    first, second = (setting.plan for setting in settings)
    if (first.workload, first.instrument, probe.spec.hooks) == (
        second.workload,
        second.instrument,
        other.spec.hooks,
    ):
        raise UsageError(
            f"--versus {label} changes nothing in {probe.path}.", "Give the variable another value."
        )
    return settings


def _require_usable(
    probe: Probe, write: Path | str | None, folder: Path | str | None, *, force: bool
) -> None:
    """Refuse a bad place for the results at once, rather than after the runs."""
    if write is not None:
        if Path(write) == STANDARD_OUTPUT:
            raise UsageError(f"--write {write} is not a file.", "Name a file to write, such as parting.yaml.")
        require_place_for_probe(Path(write), probe, "traced", force=force)
    if folder is not None:
        refuse_inside_capture(Path(folder))
        if Path(folder).exists() and not Path(folder).is_dir():
            raise UsageError(
                f"--drcov {folder} is not a folder.", "Name a folder, which gets a file for each side."
            )


def _noting_unknown_modules(result: TraceResult, tracing: Tracing, modules: Sequence[str]) -> TraceResult:
    traced = {module.name.lower() for each in tracing.traces.values() for module in each.code.modules}
    unknown = [name for name in modules if traced and name.lower() not in traced]
    notes = [
        f"The program loaded no module {name}. --module takes a file name, such as libz.so.1."
        for name in unknown
    ]
    return replace(result, notes=(*result.notes, *notes))


def write_probe(
    result: TraceResult,
    traced: Probe,
    store: Store,
    within: str | None = None,
    path: Path | str | None = None,
    *,
    force: bool = False,
) -> TraceResult:
    """Write the probe that hooks a result's parting, and make running it the result's next step."""
    assert result.parting
    path = Path(path) if path else store.root / f"{new_id(traced.path.stem)}.yaml"
    text = probe_text(traced, path.parent, result.parting, within)
    write_output(path, text.encode(), None, force=force, make_folders=True)
    first_run = next(iter(result.outcomes.values()))[0]
    next_step = f"Record that place in every run: {_command_that_runs(path, traced, first_run)}"
    return replace(result, written=path, judgement=replace(result.judgement, next_step=next_step))


def _command_that_runs(written: Path, traced: Probe, like: Capture) -> str:
    """Return the line that runs a written probe on the guest of a traced run, and with the same pins."""
    words = ["twinrun", "run", near(written)]
    if pins := like.request.pins:
        has_values = set(pins.sources.values()) == {FROM_PROBE}
        words += ["--arm", "pin"] if has_values else ["--pin-from", near(like.folder)]
    if like.request.guest != "local":
        words += ["--guest", like.request.guest]
    for name in traced.variables:
        if name in traced.withheld.variables:
            words += ["--set", f"{name}=VALUE"]
    return command_line(words)


def _write_coverage(result: TraceResult, tracing: Tracing, folder: Path) -> tuple[Path, ...]:
    """Write the coverage of the parting's two runs, or without one that of one run for each outcome."""
    if result.parting:
        names = [Path(side.capture).name for side in result.parting.sides]
    else:
        names = [captures[0].folder.name for captures in result.outcomes.values()]
    paths = tuple(folder / f"{name}.drcov" for name in names)
    for name, path in zip(names, paths, strict=True):
        write_output(path, drcov_of(tracing.traces[name].code), None, make_folders=True)
    return paths
