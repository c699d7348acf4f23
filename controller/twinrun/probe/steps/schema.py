"""The steps of a workload as a probe writes them. A step's first key is its verb."""

from typing import Annotated, Any, ClassVar, Literal, Self, Union

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from twinrun.errors import suggest
from twinrun.numbers import Integer
from twinrun.probe.keys import NonEmptyText, listed, name_rule
from twinrun.runner.steps.desktop_terms import FRAMES
from twinrun.yamlfile import MisplacedError, Model

Seconds = Annotated[float, Field(ge=0, le=7 * 86400)]


class StepSpec(Model):
    """What every step has. Each subclass is one verb, which is the name of its first field."""

    timeout: Seconds | None = None
    """By default the workload's."""

    subject: ClassVar[str | None] = None
    """What the runner calls the verb's value."""
    quotable: ClassVar[bool] = True
    """Whether messages and captures may repeat that value."""
    absent_at_default: ClassVar[tuple[str, ...]] = ()
    """Keys that the runner is told of only if they are changed, so that they are no part of other fingerprints."""

    @classmethod
    def verb(cls) -> str:
        """Return the key that names this kind of step. It is the first field after `timeout`."""
        return list(cls.model_fields)[1]

    def settings(self) -> dict[str, Any]:
        """Return the keyword arguments of the runner's function for this step."""
        fields = type(self).model_fields
        unchanged = [key for key in self.absent_at_default if getattr(self, key) == fields[key].default]
        values = self.model_dump(mode="json", exclude={"timeout", *unchanged})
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
Position = tuple[Pixels, Pixels]
Region = tuple[Pixels, Pixels, Pixels, Pixels]
ScreenshotName = Annotated[str, name_rule(64, "_-", any_start=True)]
_Button = Literal["left", "right", "middle"]
_Tolerance = Annotated[Integer, Field(ge=0, lt=255)]
_HoldSeconds = Annotated[float, Field(ge=0, le=10)]
_Frames = Annotated[Integer, Field(ge=0, le=1000)]
_HOLD = 0.05
_TOLERANCE = 8


class PictureSpec(Model):
    """A picture that a part of the window must come to match."""

    picture: NonEmptyText
    """A PNG or BMP file, counted from the file that names it."""
    region: Region | None = None
    """The part of a screenshot of the window that must match: x, y, width, height."""
    at: Position | None = None
    """Where in the window the picture belongs, if it was cut out already."""
    tolerance: _Tolerance = _TOLERANCE
    """By how much any colour of any pixel may differ."""

    @classmethod
    def shorthand(cls, data: Any) -> Any:
        return {"picture": data} if isinstance(data, str) else data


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
    """The fewest seconds for which a key is down."""
    frames: _Frames = FRAMES
    """The fewest of the program's frames for which a key is down."""
    until: PictureSpec | None = None
    """The key stays down until the window shows this."""
    subject = "chords"
    absent_at_default = ("frames", "until")

    @model_validator(mode="after")
    def _one_key_for_a_picture(self) -> Self:
        if self.until and len(self.press) > 1:
            raise MisplacedError("until", "`until` holds one key or chord: give that a step of its own")
        return self


class Type(StepSpec):
    type: NonEmptyText
    """Characters, each sent as the keys that give it on the guest's keyboard layout."""
    hold: _HoldSeconds = _HOLD
    frames: _Frames = FRAMES
    keys: bool = True
    """With `false` the characters are sent with no keys, which DirectInput cannot see."""
    subject = "text"
    quotable = False
    absent_at_default = ("frames", "keys")


class Move(StepSpec):
    move: Position
    """From the top left of the inside of the window."""
    hold: _HoldSeconds = _HOLD
    frames: _Frames = FRAMES
    subject = "at"


class Click(StepSpec):
    click: Position
    """From the top left of the inside of the window."""
    button: _Button = "left"
    hold: _HoldSeconds = _HOLD
    frames: _Frames = FRAMES
    until: PictureSpec | None = None
    """The button stays down until the window shows this."""
    subject = "at"
    absent_at_default = ("frames", "until")


class Drag(StepSpec):
    drag: Position
    """Where the button goes down."""
    to: Position
    """Where it comes up."""
    button: _Button = "left"
    hold: _HoldSeconds = _HOLD
    frames: _Frames = FRAMES
    until: PictureSpec | None = None
    """The button stays down at `to` until the window shows this."""
    subject = "at"


class Scroll(StepSpec):
    scroll: Annotated[Integer, Field(ge=-1000, le=1000)]
    """Notches of the wheel: up, or down if it is negative."""
    at: Position | None = None
    """By default where the last step left the mouse, or else the middle of the window."""
    hold: _HoldSeconds = _HOLD
    frames: _Frames = FRAMES
    subject = "notches"


class WaitPicture(StepSpec):
    wait_picture: NonEmptyText
    """A PNG or BMP file, counted from the file that names it."""
    region: Region | None = None
    """The part of a screenshot of the window that must match: x, y, width, height."""
    at: Position | None = None
    """Where in the window the picture belongs, if it was cut out already."""
    tolerance: _Tolerance = _TOLERANCE
    """By how much any colour of any pixel may differ."""
    subject = "picture"

    def picture(self) -> PictureSpec:
        return PictureSpec.model_construct(
            picture=self.wait_picture, region=self.region, at=self.at, tolerance=self.tolerance
        )


class Screenshot(StepSpec):
    screenshot: ScreenshotName
    """The window is kept as screenshots/NAME.png in the capture."""
    region: Region | None = None
    """The part of the window to keep: x, y, width, height."""
    subject = "name"
    absent_at_default = ("region",)

    @model_validator(mode="after")
    def _region_has_pixels(self) -> Self:
        if self.region and 0 in self.region[2:]:
            raise MisplacedError("region", "the region is empty: write it as [X, Y, WIDTH, HEIGHT]")
        return self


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
