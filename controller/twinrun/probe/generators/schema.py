"""The keys that declare a random number generator. The module `hooks` beside this one turns them into hooks."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from twinrun.numbers import Integer, integer
from twinrun.probe.hooks.schema import Convention
from twinrun.probe.places.schema import PlaceSpec
from twinrun.yamlfile import MisplacedError, Model

_ShortName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,29}$")]
MAX_OBJECTS = 5


def _offset(text: object) -> int:
    if not 0 <= (number := integer(text)) < 1 << 24:
        raise ValueError(f"{text} is not an offset in an object, such as 0x9c8")
    return number


_Offset = Annotated[int, BeforeValidator(_offset)]
_OffsetOrFind = Annotated[
    int | Literal["find"], BeforeValidator(lambda text: text if text == "find" else _offset(text))
]


class _Optional(Model):
    @classmethod
    def shorthand(cls, data: Any) -> Any:
        """Leave out each key whose value is `none`. A variable must have a value, and this one stands for no value."""
        if not isinstance(data, dict):
            return data
        return {key: None if value == "none" else value for key, value in data.items()}


class FunctionSpec(_Optional):
    """One of a generator's functions. Plain text is short for `at`."""

    at: PlaceSpec
    convention: Convention | None = None

    @classmethod
    def shorthand(cls, data: Any) -> Any:
        return {"at": data} if isinstance(data, str) else super().shorthand(data)


class MethodSpec(FunctionSpec):
    """A function that works on one of the generator's objects."""

    object: str | None = None
    """The object, if this function takes it elsewhere than the generator's `object` says."""


class SeedSpec(MethodSpec):
    """The function that seeds the generator."""

    value: str
    """The seed, such as `arg0`."""


class DrawSpec(MethodSpec):
    """A function that takes words from the generator."""

    words: Annotated[Integer, Field(gt=0)] | None = None
    """How many words a call takes, if always the same. With `bound`, how many each try takes."""
    bound: str | None = None
    """The bound of a function that rejects and redraws."""
    result: str | None = None


class OwnerSpec(FunctionSpec):
    """A function that gives its name to the objects that are seeded during its call."""

    id: str | None = None
    seed: str | None = None
    """Match the objects by this seed instead, wherever they are seeded."""


class RegionSpec(FunctionSpec):
    """A function whose word cost is wanted."""

    id: str | None = None
    object: str | None = None
    """An object whose position is read at entry and at exit, such as `this+0x134`."""


class GeneratorSpec(_Optional):
    """A random number generator: its functions, and where its objects keep their state."""

    algorithm: Literal["mt19937"] | None = None
    object: str | None = None
    """The object, in its seed and draw functions: `this` or `arg0`. Leave it out if they take none."""
    state: _Offset | None = None
    """The offset of its state."""
    word_size: Annotated[Literal[4, 8], BeforeValidator(integer)] = 4
    """The bytes in which each word of an MT19937's state is kept: 8 in GCC's `std::mt19937` on 64 bits."""
    index: _OffsetOrFind | None = None
    """The offset of a 32-bit counter that rises with each word, or `find` to have the ledger suggest one."""
    left: _Offset | None = None
    """The offset of one that falls. It is used if `index` is not known."""
    seed: SeedSpec | None = None
    draws: Annotated[dict[_ShortName, DrawSpec], Field(min_length=1)]
    objects: Annotated[dict[_ShortName, str], Field(max_length=MAX_OBJECTS)] = Field(default_factory=dict)
    """Names for the objects at fixed addresses."""
    owners: dict[_ShortName, OwnerSpec] = Field(default_factory=dict)
    regions: dict[_ShortName, RegionSpec] = Field(default_factory=dict)

    def _takes_objects(self) -> bool:
        """Return whether the seed and draw functions take an object. It is an error if only some of them do."""
        if self.object is not None:
            return True
        functions: dict[str, MethodSpec] = {"seed": self.seed} if self.seed else {}
        functions |= self.draws
        lacking = [name for name, function in functions.items() if function.object is None]
        if 0 < len(lacking) < len(functions):
            key = "draws" if lacking[0] in self.draws else "seed"
            raise MisplacedError(key, f"`{lacking[0]}` needs `object` too, its own or the generator's")
        return not lacking

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        takes_objects = self._takes_objects()
        for key in ("state", "index", "left", "objects"):
            if getattr(self, key) not in (None, {}) and not takes_objects:
                raise MisplacedError(key, f"`{key}` needs `object`, such as `object: this`")
        if self.state is None and (self.algorithm or self.index == "find"):
            key = "algorithm" if self.algorithm else "index"
            raise MisplacedError(key, f"this `{key}` needs `state`, the offset of the state in the object")
        if self.index == "find" and not self.algorithm:
            raise MisplacedError("index", "`find` looks behind the state, so it needs `algorithm`")
        if self.word_size != 4 and not self.algorithm:
            raise MisplacedError("word_size", "`word_size` describes an MT19937, so it needs `algorithm`")
        if self.owners and not self.seed:
            raise MisplacedError("owners", "an owner names the objects that it seeds, so it needs `seed`")
        if not takes_objects and any(region.object for region in self.regions.values()):
            raise MisplacedError(
                "regions", "a region's `object` needs the generator's, such as `object: this`"
            )
        names = ["seed", *self.draws, *self.owners]
        for name in names:
            if names.count(name) > 1:
                key = "owners" if name in self.owners else "draws"
                raise MisplacedError(key, f"the name {name!r} is taken")
        return self


class GeneratorKeys(Model):
    generators: dict[_ShortName, GeneratorSpec] = Field(default_factory=dict)
    """Random number generators, for `twinrun ledger`."""
