"""What a capture says about the probe that made it."""

from typing import Any

from twinrun.probe.load import Probe
from twinrun.probe.schema import WorkloadSpec


def describe(probe: Probe) -> dict[str, Any]:
    """With the probe's keys that matter only when a capture is read, so that it can be read without the probe."""
    elsewhere = {*WorkloadSpec.model_fields, "target", "hooks", "control"}
    declares = probe.spec.model_dump(mode="json", by_alias=True, exclude=elsewhere, exclude_defaults=True)
    return {"name": probe.path.name, "sha256": probe.sources[probe.path], "declares": declares}
