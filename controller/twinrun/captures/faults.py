"""Why a capture cannot be evidence. Nothing is not agreement."""

from twinrun.captures.capture import Capture
from twinrun.captures.note_kinds import WatchedSecondNote
from twinrun.captures.notes import read_notes
from twinrun.captures.reload_faults import reload_faults
from twinrun.captures.script import script_faults
from twinrun.runner.files.shapes import LINK
from twinrun.runner.record import Ending
from twinrun.wording import short


def faults(capture: Capture, *, pins: bool = True) -> list[str]:
    """Empty for a sound run. Without `pins`, it does not matter how the pins' values fitted the calls.

    Nor does it in a run of the control, which gets the main workload's values.
    """
    run = capture.run
    ending, wanted = run.ending, capture.request.workload.exit_code
    if ending.how in ("crashed", "failed"):
        return [
            *script_faults(capture),
            ending.detail,
            *_terminal_advice(ending),
            *_watchpoint_advice(capture),
        ]
    found = []
    if ending.exit_code not in (None, wanted):
        found.append(f"the program {ending.detail}, and the probe's `exit_code` is {wanted}")
    found += [_missing(name, capture) for name in run.missing]
    found += [
        f"the output {name} is stale: it is an input that the run did not rewrite" for name in run.stale
    ]
    if found:
        found += _terminal_advice(ending)
    if not found and not any(digest["size"] for digest in capture.outputs.values()):
        found.append("every output is empty")
    if not found:
        found += reload_faults(capture, pins=pins)
    for name, before in run.files_before.items():
        if before is None:
            found.append(f"{file_label(name)} cannot be read")
        elif run.files_after[name] != before:
            found.append(f"{file_label(name)} changed during the run")
    found += script_faults(capture)
    if capture.lost_events:
        found.append(f"{capture.lost_events} events were lost")
    return found + (_pin_faults(capture) if pins and capture.request.role == "main" else [])


def program_failed(capture: Capture) -> bool:
    """Return whether the program crashed, hung or ended wrongly, as a run without hooks could too."""
    ending, wanted = capture.run.ending, capture.request.workload.exit_code
    if ending.how == "failed":
        # A bare run never waits for a hook in vain.
        return "(wait_hook" not in ending.detail
    wrong_code = ending.exit_code not in (None, wanted)
    return ending.how == "crashed" or wrong_code or bool(capture.run.missing)


def _terminal_advice(ending: Ending) -> list[str]:
    if sign := ending.wants_terminal:
        return [f"the program may need a terminal ({sign}), which `terminal: true` in the probe gives it"]
    return []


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
    return "the binary" if name == "binary" else name


def _pin_faults(capture: Capture) -> list[str]:
    found = []
    some_fired = any(each.tally.pinned for each in capture.tallies)
    for name, _, rule, tally in capture.tallies:
        if rule.get("optional") and some_fired and not tally.pinned and not tally.starved:
            continue
        if tally.starved:
            found.append(
                f"the pin of {name} ran out of values, and {tally.starved} of its calls went unpinned"
            )
        elif not tally.pinned:
            calls = capture.calls[name]
            found.append(
                f"the pin of {name} never fired" + (f": none of its {calls} calls matched" if calls else "")
            )
        elif tally.used < tally.supplied:
            left = f"the pin of {name} has values left over: it used {tally.used} of {tally.supplied}"
            keys = short(", ".join(queue["key"] for queue in rule["queues"]))
            found.append(left + f", for {rule['by']} {keys}" * bool(rule["by"]))
    return found
