"""The steps of a workload as a probe writes them. A step's first key is its verb."""

from typing import Annotated, Any, ClassVar, Literal, Union

from pydantic import BeforeValidator, Discriminator, Field, Tag

from twinrun.errors import suggest
from twinrun.numbers import Integer
from twinrun.probe.keys import NonEmptyText, listed
from twinrun.yamlfile import Model

Seconds = Annotated[float, Field(ge=0, le=7 * 86400)]


class StepSpec(Model):
    """What every step has. Each subclass is one verb, which is the name of its first field."""

    timeout: Seconds | None = None
    """By default the workload's."""

    subject: ClassVar[str | None] = None
    """What the runner calls the verb's value."""
    quotable: ClassVar[bool] = True
    """Whether messages and captures may repeat that value."""

    @classmethod
    def verb(cls) -> str:
        """Return the key that names this kind of step. It is the first field after `timeout`."""
        return list(cls.model_fields)[1]

    def settings(self) -> dict[str, Any]:
        """Return the keyword arguments of the runner's function for this step."""
        values = self.model_dump(mode="json", exclude={"timeout"})
        value = values.pop(self.verb())
        return {self.subject: value, **values} if self.subject else values

    def label(self) -> str:
        """Return the step as messages name it: its verb, and its value if that may be repeated."""
        if not (self.subject and self.quotable):
            return self.verb()
        value = getattr(self, self.verb())
        shown = " ".join(map(str, value)) if isinstance(value, tuple) else value
        return f"{self.verb()} {shown}".strip()


class WaitHook(StepSpec):
    wait_hook: NonEmptyText
    count: Annotated[Integer, Field(gt=0)] = 1
    """Calls since the program started."""
    bare: Seconds | None = None
    """How long the bare arm waits instead. By default `check` takes it from a logged run."""
    subject = "hook"


class WaitOutput(StepSpec):
    wait_output: NonEmptyText
    """Text on standard output or error, after what earlier steps matched."""
    subject = "text"


class WaitFile(StepSpec):
    wait_file: NonEmptyText
    """A path or glob, until it is completely written."""
    quiet: Seconds = 0.25
    subject = "path"


class WaitExit(StepSpec):
    wait_exit: bool = True


class Send(StepSpec):
    send: str
    """Text for standard input. A line break is added if it has none at its end."""
    enter: bool = True
    """With `false` none is added, as for single keys on a terminal."""
    subject = "text"
    quotable = False

    def settings(self) -> dict[str, Any]:
        if not self.enter:
            return {"text": self.send}
        return {"text": self.send.removesuffix("\n") + "\n"}


class RunStep(StepSpec):
    run: Annotated[tuple[str, ...], Field(min_length=1)]
    """A command for the guest, in the working directory. It must exit with 0."""
    subject = "command"


class Sleep(StepSpec):
    sleep: Seconds
    subject = "seconds"


class StopStep(StepSpec):
    stop: bool = True
    """Ends a program that does not exit, once its outputs are completely written."""
    quiet: Seconds = 0.25


Pixels = Annotated[Integer, Field(ge=0, lt=1 << 15)]
_HoldSeconds = Annotated[float, Field(ge=0, le=10)]
_HOLD = 0.05  # DirectInput polls, and misses a key that goes down and up within one frame.


class WaitWindow(StepSpec):
    wait_window: str = ""
    """Part of the title of one of the program's windows. Later steps act on that window."""
    subject = "title"


class Focus(StepSpec):
    focus: bool = True


class Press(StepSpec):
    press: Annotated[tuple[NonEmptyText, ...], BeforeValidator(listed), Field(min_length=1)]
    """Keys such as `enter` or `ctrl+s`, named by their place on a US keyboard and sent as scan codes."""
    hold: _HoldSeconds = _HOLD
    subject = "chords"


class Type(StepSpec):
    type: NonEmptyText
    """Characters, the same on any keyboard layout."""
    hold: _HoldSeconds = _HOLD
    subject = "text"
    quotable = False


class Click(StepSpec):
    click: tuple[Pixels, Pixels]
    """From the top left of the inside of the window."""
    button: Literal["left", "right", "middle"] = "left"
    hold: _HoldSeconds = _HOLD
    subject = "at"


class WaitPicture(StepSpec):
    wait_picture: NonEmptyText
    """A PNG or BMP file, counted from the file that names it."""
    region: tuple[Pixels, Pixels, Pixels, Pixels] | None = None
    """The part of a screenshot of the window that must match: x, y, width, height."""
    at: tuple[Pixels, Pixels] | None = None
    """Where in the window the picture belongs, if it was cut out already."""
    tolerance: Annotated[Integer, Field(ge=0, lt=255)] = 8
    """By how much any colour of any pixel may differ."""
    subject = "picture"


class Screenshot(StepSpec):
    screenshot: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
    """The window is kept as screenshots/NAME.png in the capture."""
    subject = "name"


VERBS = {step.verb(): step for step in StepSpec.__subclasses__()}


def _verb_first(step: Any) -> Any:
    """Put a written step's verb first among its keys, where `AnyStep` looks for it. Plain text is a verb alone."""
    step = {step: None} if isinstance(step, str) else step
    if not isinstance(step, dict) or not step:
        raise ValueError("expected a step, such as `wait_output: ready`")
    verbs = [key for key in step if key in VERBS]
    if not verbs:
        first_key = next(iter(step))
        raise ValueError(f"unknown step {first_key!r}. {suggest(first_key, list(VERBS))}")
    if len(verbs) > 1:
        raise ValueError(f"{' and '.join(verbs)} are separate steps: start each with a dash")
    return {verbs[0]: None} | step


# The verb chooses the model. Its tag is in brackets so that `yamlfile` leaves it out of the key that an error names.
AnyStep: Any = Annotated[
    Union[tuple(Annotated[step, Tag(f"({verb})")] for verb, step in VERBS.items())],  # noqa: UP007
    Discriminator(lambda step: f"({next(iter(step))})"),
    BeforeValidator(_verb_first),
]
