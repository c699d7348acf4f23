"""A walk through containers as a probe writes it."""

from typing import Any

from twinrun.yamlfile import Model


class WalkSpec(Model):
    start: str
    """An expression for the address at which the walk begins."""

    def for_agent(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"start"})
