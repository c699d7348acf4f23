"""Why a sample of a process that reloaded cannot be evidence, although the process as a whole looks sound."""

from twinrun.captures.capture import Capture
from twinrun.captures.reloads import Reload, samples_of


def reload_faults(capture: Capture, *, pins: bool) -> list[str]:
    """Return the faults of the first unsound sample. Each is held to what a fresh process is held to."""
    for sample in samples_of(capture):
        if not isinstance(sample, Reload):
            break
        if not any(digest["size"] for digest in sample.outputs.values()):
            return [f"every output of sample {sample.number + 1} is empty"]
        if pins and not _reached_a_pin(sample):
            return [f"no pin fired for sample {sample.number + 1}"]
    return []


def _reached_a_pin(sample: Reload) -> bool:
    """One pin is enough, because a program may pass the others only when it starts."""
    spans = (sample.span(each.hook) for each in sample.tallies)
    return any(span.stop > span.start for span in spans)
