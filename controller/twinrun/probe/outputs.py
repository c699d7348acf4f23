"""What a probe may list under `outputs`: a stream or a path as text, or a mapping for an output of another kind."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Discriminator, Field, Tag

from twinrun.probe.keys import PathText, listed
from twinrun.probe.steps.schema import ScreenshotName
from twinrun.yamlfile import Model


class ScreenshotOutput(Model):
    """An output that is a picture of the window, compared by its pixels."""

    screenshot: ScreenshotName
    """The name that a `screenshot` step gives it."""


def _kind(output: Any) -> str:
    """Return an output's tag. It is in brackets so that `yamlfile` leaves it out of the key that an error names."""
    return "(screenshot)" if isinstance(output, dict | ScreenshotOutput) else "(path)"


_Output = Annotated[
    Annotated[PathText, Tag("(path)")] | Annotated[ScreenshotOutput, Tag("(screenshot)")],
    Discriminator(_kind),
]
Outputs = Annotated[tuple[_Output, ...], BeforeValidator(listed), Field(min_length=1)]
