"""Says what ran without hooks in a hooked run."""

from twinrun.captures.capture import Capture
from twinrun.runner.job import ATTACHED_LATE


def unhooked(capture: Capture) -> list[str]:
    """Return a sentence for each program, or part of one, that the hooks missed."""
    if capture.run.unhooked is not None:
        return list(dict.fromkeys(capture.run.unhooked))
    # Twinrun 0.2.0 kept no such list, and always attached late.
    if capture.request.workload.attach and capture.calls:
        return [ATTACHED_LATE]
    return []
