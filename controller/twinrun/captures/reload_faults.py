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
    """Return whether the sample called any pinned hook. One is enough, as others may be passed only at the start."""
    spans = (sample.span(pin.hook) for pin in sample.tallies)
    return any(span.stop > span.start for span in spans)
