"""What a probe may list under `outputs`, `leave_out` and `decode`. An output that is no stream or path is a mapping."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from twinrun.probe.keys import DeclaredName, PathText, listed, one_of
from twinrun.probe.steps.schema import ScreenshotName, Seconds
from twinrun.yamlfile import Model


class ScreenshotOutput(Model):
    """An output that is a picture of the window, compared by its pixels."""

    screenshot: ScreenshotName
    """The name that a `screenshot` step gives it."""


class EventsOutputSpec(Model):
    """Makes the events of these hooks an output."""

    events: Annotated[tuple[DeclaredName, ...], BeforeValidator(listed), Field(min_length=1)]
    mask: PathText | None = None
    """A file from `twinrun mask`, under which the walks of these hooks are compared."""


def _kind(output: Any) -> str:
    """Return an output's tag. It is in brackets so that `yamlfile` leaves it out of the key that an error names."""
    if isinstance(output, ScreenshotOutput) or (isinstance(output, dict) and "screenshot" in output):
        return "(screenshot)"
    return "(events)" if isinstance(output, dict | EventsOutputSpec) else "(path)"


_Output = Annotated[
    Annotated[PathText, Tag("(path)")]
    | Annotated[ScreenshotOutput, Tag("(screenshot)")]
    | Annotated[EventsOutputSpec, Tag("(events)")],
    Discriminator(_kind),
]
Outputs = Annotated[tuple[_Output, ...], BeforeValidator(listed), Field(min_length=1)]


def _line_text(text: str) -> str:
    if not text.replace("*", "").strip():
        raise ValueError(f"{text!r} would leave out every line: write some of the line's text")
    if "\n" in text or "\r" in text:
        raise ValueError("this is matched within one line: give each line as an item of a list")
    return text


def _leaf_path(text: str) -> str:
    if not text.startswith("/") or not text.strip("/"):
        raise ValueError(
            f"{text!r} is not the path of a leaf: write it as `twinrun diff` does, such as /Frame/Leaf"
        )
    return text


_Lines = tuple[Annotated[str, AfterValidator(_line_text)], ...]
_Leaves = tuple[Annotated[str, AfterValidator(_leaf_path)], ...]


class LeaveOutSpec(Model):
    """Parts of an output that no comparison looks at. Every verdict says how much that was."""

    file: PathText = "*"
    """The output, in which `*` stands for any text. By default it is every output."""
    lines: Annotated[_Lines, BeforeValidator(listed), Field(min_length=1)] | None = None
    """The lines that contain any of these texts, in which `*` stands for any text."""
    leaves: Annotated[_Leaves, BeforeValidator(listed), Field(min_length=1)] | None = None
    """The leaves at or under any of these paths of a JSON output or a save."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        one_of(self, "lines", "leaves")
        return self


FILE_PLACEHOLDER = "{file}"


class DecodeSpec(Model):
    """A command that prints an output as JSON or text. That explains a difference; the bytes still decide it."""

    file: PathText = "*"
    """The output, in which `*` stands for any text. By default it is every output."""
    command: Annotated[tuple[Annotated[str, Field(pattern=r"^[^\x00]*$")], ...], Field(min_length=1)]
    """It runs on this machine, in the probe's folder. It gets the output on standard input, and as `{file}`."""
    timeout: Seconds = 60
