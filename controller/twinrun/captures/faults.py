"""Says why a run cannot be evidence. Two runs that both produced nothing must not count as agreeing."""

from twinrun.captures.capture import Capture
from twinrun.captures.left_out import has_anything_kept
from twinrun.captures.note_kinds import WatchedSecondNote
from twinrun.captures.notes import read_notes
from twinrun.captures.reloads import Reload, samples_of
from twinrun.captures.script import script_faults
from twinrun.runner.files.shapes import LINK
from twinrun.runner.record import Ending
from twinrun.wording import count, short

_NAMED_OUTPUTS = 5


def faults(capture: Capture, *, pins: bool = True) -> list[str]:
    """Return what makes a run unsound, or nothing for a sound one.

    Without `pins`, it does not matter how the pins' values fitted the calls. Nor does it in a run of the control,
    which gets the main workload's values.
    """
    ending = capture.run.ending
    if ending.how in ("crashed", "failed"):
        return [
            *script_faults(capture),
            ending.detail,
            *_advice(ending),
            *_watchpoint_advice(capture),
        ]
    found = _result_faults(capture) or _reload_faults(capture, pins=pins)
    found += _watched_file_faults(capture) + script_faults(capture)
    if capture.lost_events:
        found.append(f"{capture.lost_events} events were lost")
    if pins and capture.request.role == "main":
        found += _pin_faults(capture)
    return found


def _result_faults(capture: Capture) -> list[str]:
    """Return what is wrong with the exit code and the outputs."""
    run, wanted = capture.run, capture.request.workload.exit_code
    found = []
    if run.ending.exit_code not in (None, wanted):
        found.append(f"the program {run.ending.detail}, and the probe's `exit_code` is {wanted}")
    unwritten = [_missing(name, capture) for name in run.missing]
    unwritten += [
        f"the output {name} is stale: it is an input that the run did not rewrite" for name in run.stale
    ]
    found += unwritten[:_NAMED_OUTPUTS]
    if rest := unwritten[_NAMED_OUTPUTS:]:
        found.append(f"the run did not write {count(len(rest), 'more output')} either")
    if found:
        return found + _advice(run.ending)
    return _nothing_to_compare(capture)


def _nothing_to_compare(capture: Capture) -> list[str]:
    """Return a fault if the run's files, or the events that are its output, are nothing at all."""
    workload = capture.request.workload
    if workload.events and capture.calls:
        hooks = workload.events["hooks"]
        if not any(capture.calls.get(hook) for hook in hooks):
            return [f"the events of {', '.join(hooks)} are an output, and there are none"]
    if workload.events and not workload.outputs and not capture.outputs:
        return []
    other = " but the events" if workload.events else ""
    if not _has_output(capture):
        return [f"every output{other} is empty"]
    if not has_anything_kept(capture):
        return [f"`leave_out` leaves nothing of any output{other} to compare"]
    return []


def _has_output(capture: Capture) -> bool:
    return any(digest["size"] for digest in capture.outputs.values())


def _reload_faults(capture: Capture, *, pins: bool) -> list[str]:
    """Return the fault of the first unsound sample of a process that reloaded. Each is judged as a fresh process is."""
    for sample in samples_of(capture):
        if not isinstance(sample, Reload):
            break
        if not _has_output(sample):
            return [f"every output of sample {sample.number + 1} is empty"]
        if not has_anything_kept(sample):
            return [f"`leave_out` leaves nothing of sample {sample.number + 1} to compare"]
        if pins and not _reached_a_pin(sample):
            return [f"no pin fired for sample {sample.number + 1}"]
    return []


def _reached_a_pin(sample: Reload) -> bool:
    """Return whether a sample called any pinned hook. One is enough, as a program may pass the others only at start."""
    spans = (sample.span(rule.hook) for rule in sample.tallies)
    return any(span.stop > span.start for span in spans)


def _watched_file_faults(capture: Capture) -> list[str]:
    """Return a fault for the binary and for each watched file, unless it is known to have stayed the same."""
    found = []
    for name, before in capture.run.files_before.items():
        if before is None:
            found.append(f"{file_label(name)} cannot be read")
        elif capture.run.files_after[name] != before:
            found.append(f"{file_label(name)} changed during the run")
    return found


def program_failed(capture: Capture) -> bool:
    """Return whether the program crashed, hung or ended wrongly, as a run without hooks could too."""
    ending, wanted = capture.run.ending, capture.request.workload.exit_code
    if ending.how == "failed":
        # A bare run never waits for a hook in vain.
        return "(wait_hook" not in ending.detail
    wrong_code = ending.exit_code not in (None, wanted)
    return ending.how == "crashed" or wrong_code or bool(capture.run.missing)


def _advice(ending: Ending) -> list[str]:
    """Say what the program may have missed in a run that went wrong."""
    advice = []
    if sign := ending.wants_terminal:
        advice.append(
            f"the program may need a terminal ({sign}), which `terminal: true` in the probe gives it"
        )
    if ending.lacks:
        advice.append(
            f"with hooks the program does not get {ending.lacks}, which it takes on when it runs by itself; "
            "if it needs that, run twinrun from an account that has it"
        )
    return advice


def _watchpoint_advice(capture: Capture) -> list[str]:
    """Say how much of a failed run's time went to watchpoints, if that was a tenth or more."""
    instrument = capture.request.instrument
    watchpoints = [hook["name"] for hook in instrument["hooks"] if "watchpoint" in hook] if instrument else []
    if not watchpoints or capture.run.ending.how != "failed":
        return []
    seconds = len(read_notes(capture).of(WatchedSecondNote))
    if seconds < capture.run.seconds / 10:
        return []
    writes = sum(capture.calls[name] for name in watchpoints)
    return [
        f"watchpoints took {seconds} s or more of the run, for {writes:,} writes: "
        "narrow them with `from` and `until`, or raise `timeout`"
    ]


def _missing(name: str, capture: Capture) -> str:
    if (capture.shapes or {}).get(name, "").startswith(LINK):
        return f"the output {name} is a link, which is never followed; name the file that it leads to"
    return f"the output {name} is missing"


def file_label(name: str) -> str:
    """Return what a sentence calls one of a run's `files_before`."""
    return "the binary" if name == "binary" else name


def _pin_faults(capture: Capture) -> list[str]:
    """Return a fault for each rule whose values did not fit the run's calls exactly."""
    found = []
    some_fired = any(rule.tally.pinned for rule in capture.tallies)
    for hook, _, rule, tally in capture.tallies:
        if tally.starved:
            cause = "ran out of values"
            if _makes_a_call(capture, hook):
                cause += " or could not read an argument of its `call`"
            found.append(f"the pin of {hook} {cause}, and {tally.starved} of its calls went unpinned")
        elif not tally.pinned:
            if rule.get("optional") and some_fired:
                continue
            fault = f"the pin of {hook} never fired"
            if calls := capture.calls[hook]:
                fault += f": none of its {calls} calls matched"
            found.append(fault)
        elif tally.used < tally.supplied:
            fault = f"the pin of {hook} has values left over: it used {tally.used} of {tally.supplied}"
            if rule["by"]:
                keys = short(", ".join(queue["key"] for queue in rule["queues"]))
                fault += f", for {rule['by']} {keys}"
            found.append(fault)
    return found


def _makes_a_call(capture: Capture, name: str) -> bool:
    """Return whether the named hook has a `call`."""
    instrument = capture.request.instrument
    assert instrument
    return any(hook["name"] == name and "call" in hook for hook in instrument["hooks"])
