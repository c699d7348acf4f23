"""The keys that declare a random number generator. The module `hooks` beside this one turns them into hooks."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from twinrun.algorithms import HIGHEST_MAX_GAP, algorithm_of, user_algorithm
from twinrun.algorithms.congruential import Congruence
from twinrun.algorithms.protocol import Algorithm
from twinrun.numbers import Integer, integer
from twinrun.probe.hooks.schema import Convention
from twinrun.probe.keys import name_rule
from twinrun.probe.places.schema import PlaceSpec
from twinrun.yamlfile import MisplacedError, Model

_ShortName = Annotated[str, name_rule(30)]
MAX_OBJECTS = 5
_ALGORITHM_KEYS = {"algorithm", "lcg", "step", "word_size", "wrap", "max_gap", "state", "object", "draws"}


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

    value: str | None = None
    """The seed, such as `arg0`. Leave it out for a function that resets the generator and takes no seed."""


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


class LcgSpec(Model):
    """A linear congruential generator, whose step is `(multiplier * state + increment) % modulus`."""

    multiplier: Integer
    increment: Integer = 0
    modulus: Integer
    """Such as 0x100000000, where the state is 32 bits that overflow."""

    @model_validator(mode="after")
    def _possible(self) -> Self:
        Congruence(self.multiplier, self.increment, self.modulus)
        return self


class StepSpec(Model):
    """How a generator's state advances with each word."""

    state: Annotated[dict[_ShortName, Literal["u8", "u16", "u32", "u64"]], Field(min_length=1)]
    """The words of the state with their types, in the order in which they lie in memory."""
    next: str
    """Assignments that take the state one word further, such as `x ^= x << 13; x ^= x >> 17; x ^= x << 5`."""

    @model_validator(mode="after")
    def _readable(self) -> Self:
        try:
            user_algorithm(self.state, self.next)
        except ValueError as error:
            raise MisplacedError("next", str(error)) from None
        return self


class GeneratorSpec(_Optional):
    """A random number generator: its functions, and where its objects keep their state."""

    algorithm: Literal["mt19937", "msvc", "glibc", "drand48", "minstd_rand", "minstd_rand0"] | None = None
    """A well-known algorithm. For any other, give `lcg`, `step` or a counter."""
    lcg: LcgSpec | None = None
    step: StepSpec | None = None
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
    wrap: Annotated[Integer, Field(ge=2, le=1 << 31)] | None = None
    """After how many words that counter comes round again, such as 256 for the index of a table of that size."""
    max_gap: Annotated[Integer, Field(ge=1, le=HIGHEST_MAX_GAP)] | None = None
    """The most words that can go between two readings of an object. By default 1,000,000."""
    seed: SeedSpec | None = None
    resets: dict[_ShortName, SeedSpec] = Field(default_factory=dict)
    """Other functions that give an object a new state, such as a load. Each is treated as `seed` is."""
    draws: Annotated[dict[_ShortName, DrawSpec], Field(min_length=1)]
    objects: Annotated[dict[_ShortName, str], Field(max_length=MAX_OBJECTS)] = Field(default_factory=dict)
    """Names for the objects at fixed addresses."""
    owners: dict[_ShortName, OwnerSpec] = Field(default_factory=dict)
    regions: dict[_ShortName, RegionSpec] = Field(default_factory=dict)

    def make_algorithm(self) -> Algorithm:
        return algorithm_of(self.model_dump(include=_ALGORITHM_KEYS, exclude_none=True))

    def _key_of(self, function: str) -> str:
        """Return the key under which a function is declared. If it is under several, that is the last of them."""
        return next((key for key in ("owners", "draws", "resets") if function in getattr(self, key)), "seed")

    def _takes_objects(self) -> bool:
        """Return whether the seed and draw functions take an object. It is an error if only some of them do."""
        if self.object is not None:
            return True
        functions: dict[str, MethodSpec] = {"seed": self.seed} if self.seed else {}
        functions |= self.resets
        functions |= self.draws
        lacking = [name for name, function in functions.items() if function.object is None]
        if 0 < len(lacking) < len(functions):
            raise MisplacedError(
                self._key_of(lacking[0]), f"`{lacking[0]}` needs `object` too, its own or the generator's"
            )
        return not lacking

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        takes_objects = self._takes_objects()
        for key in ("state", "index", "left", "objects"):
            if getattr(self, key) not in (None, {}) and not takes_objects:
                raise MisplacedError(key, f"`{key}` needs `object`, such as `object: this`")
        self._check_algorithm()
        if self.owners and not (self.seed or self.resets):
            raise MisplacedError("owners", "an owner names the objects that it seeds, so it needs `seed`")
        if not takes_objects and any(region.object for region in self.regions.values()):
            raise MisplacedError(
                "regions", "a region's `object` needs the generator's, such as `object: this`"
            )
        names = ["seed", *self.resets, *self.draws, *self.owners]
        for name in names:
            if names.count(name) > 1:
                raise MisplacedError(self._key_of(name), f"the name {name!r} is taken")
        return self

    def _check_algorithm(self) -> None:
        """Refuse keys that do not fit the way in which this generator's words are counted."""
        named = [key for key in ("algorithm", "lcg", "step") if getattr(self, key)]
        counters = [key for key in ("index", "left") if getattr(self, key) is not None]
        is_mt19937 = self.algorithm == "mt19937"
        if len(named) > 1:
            raise MisplacedError(named[1], f"`{named[1]}` is in place of `{named[0]}`: give only one")
        if self.state is None and (is_mt19937 or self.lcg or self.step):
            raise MisplacedError(
                named[0], f"this `{named[0]}` needs `state`, the offset of the state in the object"
            )
        if self.index == "find" and not is_mt19937:
            raise MisplacedError(
                "index", "`find` looks behind an MT19937's state, so it needs `algorithm: mt19937`"
            )
        if self.word_size != 4 and not is_mt19937:
            raise MisplacedError(
                "word_size", "`word_size` describes an MT19937, so it needs `algorithm: mt19937`"
            )
        if named and counters and not is_mt19937:
            raise MisplacedError(
                counters[0], f"this `{named[0]}` is counted without a counter: leave `{counters[0]}` out"
            )
        if self.wrap and (is_mt19937 or not counters):
            raise MisplacedError("wrap", "`wrap` needs `index` or `left`, and no `algorithm`")
        if self.max_gap and (is_mt19937 or not (named or self.wrap)):
            raise MisplacedError(
                "max_gap", "`max_gap` is only for `lcg`, `step`, `wrap` and the libraries' algorithms"
            )
        if self.algorithm == "glibc" and self.state is not None:
            raise MisplacedError("state", "`glibc` is followed by its results: leave `state` out")
        if self.make_algorithm().counts_by == "results":
            self._check_results()

    def _check_results(self) -> None:
        """Refuse a generator that has no `state`, unless its seed and its results are recorded."""
        without_state = f"without `state`, `{self.algorithm}` is followed by its seed and its results"
        if self.seed and not self.seed.value:
            raise MisplacedError("seed", f"{without_state}: give the seed's `value`, such as `arg0`")
        if not all(reset.value for reset in self.resets.values()):
            raise MisplacedError("resets", f"{without_state}: give each of these its seed as `value`")
        if not any(draw.words == 1 and draw.result and not draw.bound for draw in self.draws.values()):
            raise MisplacedError("draws", f"{without_state}: give a draw `words: 1` and `result: ret`")
        if any(region.object for region in self.regions.values()):
            raise MisplacedError(
                "regions", f"{without_state}, so a region cannot read it: leave its `object` out"
            )


class GeneratorKeys(Model):
    generators: dict[_ShortName, GeneratorSpec] = Field(default_factory=dict)
    """Random number generators, for `twinrun ledger`."""
