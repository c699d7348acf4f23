"""Learns from runs that agree which recorded bytes are noise."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from twinrun.captures.capture import Capture
from twinrun.captures.faults import faults
from twinrun.captures.left_out import kept_result
from twinrun.captures.opening import CaptureOrPath, opened, same_layouts
from twinrun.captures.output_file import write_output
from twinrun.captures.values import ByteRole
from twinrun.errors import UsageError
from twinrun.formats.base import Difference
from twinrun.jsonable import Jsonable
from twinrun.structures.elements import LooseBytes
from twinrun.structures.masks import Mask, mask_text, runs_of, spelled
from twinrun.structures.walk_pair import WalkPair
from twinrun.structures.walk_settings import WalkSettings, walk_fields, walk_settings

_MEANINGS = {
    ByteRole.UNNAMED: "no layout describes it: review",
    ByteRole.SPARE: "not a field",
    ByteRole.NOISE: "declared noise",
}
_WORD = 4


class _MaskJson(Struct):
    captures: list[Path]
    settings: list[WalkSettings]
    mask: dict[str, list[str]]
    unmasked: list[Difference]
    expected_misses: float


@dataclass(frozen=True)
class MaskResult(Jsonable):
    captures: tuple[Capture, ...]
    mask: Mask
    meanings: dict[str, str]
    """What the layouts say of the masked bytes of each place."""
    unmasked: tuple[Difference, ...]
    """Named fields that vary although the outputs agree. No mask covers those."""
    expected_misses: float
    """How many bytes of garbage that no layout describes are likely to have matched by chance."""

    @property
    def exit_status(self) -> int:
        return 1 if self.unmasked else 0

    @property
    def text(self) -> str:
        """The mask as its file has it."""
        return mask_text(self.mask, self.meanings, (capture.folder.name for capture in self.captures))

    def json_form(self) -> _MaskJson:
        return _MaskJson(
            captures=[capture.folder for capture in self.captures],
            settings=walk_settings(self.captures[0]),
            mask={place: list(map(spelled, runs)) for place, runs in self.mask.items()},
            unmasked=list(self.unmasked),
            expected_misses=self.expected_misses,
        )


def mask(
    captures: Sequence[CaptureOrPath],
    *,
    write: Path | str | None = None,
    layouts: Path | str | None = None,
    force: bool = False,
) -> MaskResult:
    """Learn the mask. Only with `force` does `write` replace a file that is not an unchanged earlier mask."""
    runs = [opened(capture, layouts, verified=True) for capture in captures]
    _refuse_unless_twins(runs)
    varying = _Variation()
    for other in runs[1:]:
        for found in _comparable_pair(runs[0], other).findings():
            if isinstance(found, Difference):
                varying.fields.setdefault(found.path, found)
            elif isinstance(found, LooseBytes):
                varying.add_bytes(found)
    result = varying.result(runs)
    if write:
        write_output(Path(write), result.text.encode(), "mask", force=force)
    return result


class _Variation:
    """Collects what has been seen to vary between the runs."""

    def __init__(self) -> None:
        self.fields: dict[str, Difference] = {}
        """The first difference at each path of a named field."""
        self._offsets: dict[str, set[int]] = defaultdict(set)
        self._roles: dict[str, set[ByteRole]] = defaultdict(set)
        self._seen: set[tuple[bytes, int, str]] = set()

    def add_bytes(self, loose: LooseBytes) -> None:
        for at in loose.differing:
            role = loose.roles[at]
            place = loose.mask_key(role)
            # Thousands of elements may vary in the same byte, which needs to be looked into only once.
            if (loose.roles, at, place) not in self._seen:
                self._seen.add((loose.roles, at, place))
                self._offsets[place].update(_varying_with(loose, at))
                self._roles[place].add(ByteRole(role))

    def result(self, runs: list[Capture]) -> MaskResult:
        unnamed = sum(
            len(self._offsets[place]) for place, roles in self._roles.items() if ByteRole.UNNAMED in roles
        )
        return MaskResult(
            captures=tuple(runs),
            mask={place: runs_of(self._offsets[place]) for place in sorted(self._offsets)},
            meanings={place: _meaning(roles) for place, roles in self._roles.items()},
            unmasked=tuple(self.fields.values()),
            expected_misses=unnamed * (1 / 256) ** (len(runs) - 1),
        )


def _meaning(roles: set[ByteRole]) -> str:
    return ", ".join(_MEANINGS[role] for role in sorted(roles))


def _varying_with(loose: LooseBytes, at: int) -> Sequence[int]:
    """Return the offsets of the bytes that vary if this one does.

    Garbage matches by chance in one byte of 256, and a pointer's high bytes far more often. So a byte that a layout
    knows to be no data takes its word, or its noise field, with it. One that has no name may lie beside real data, and
    takes nothing.
    """
    role = loose.roles[at]
    if role == ByteRole.UNNAMED:
        return [at]
    word_start = at - at % _WORD
    unit = next(
        (span for span in loose.a.noise.values() if at in span), range(word_start, word_start + _WORD)
    )
    return [offset for offset in unit if offset < len(loose.roles) and loose.roles[offset] == role]


def _refuse_unless_twins(runs: list[Capture]) -> None:
    """Raise `UsageError` unless these are several sound runs with walks and with identical outputs."""
    fix = "Name two or more runs with identical outputs, such as the pinned runs of one `check`."
    if len(runs) < 2 or len({run.request.id for run in runs}) < len(runs):
        raise UsageError("A mask is learned from at least two runs, each named once.", fix)
    for run in runs:
        if not walk_fields(run):
            raise UsageError(f"{run.folder} has no walk, so there is nothing to mask.", fix)
        if found := faults(run):
            raise UsageError(f"{run.folder} is no evidence: {found[0]}.", fix)
        if kept_result(run) != kept_result(runs[0]):
            raise UsageError(
                f"{run.folder} and {runs[0].folder} have different outputs, so what varies between them may matter.",
                fix,
            )


def _comparable_pair(first: Capture, other: Capture) -> WalkPair:
    """Pair the walks of two runs, which must have recorded the same walks equally often."""
    pair = WalkPair(first, same_layouts(other, first))
    if not_alike := [*pair.unlike, *pair.alone]:
        raise UsageError(
            f"{other.folder} and {first.folder} did not record {not_alike[0]} alike.",
            "Name runs of one probe, with the same `words` and `deep`.",
        )
    for name in pair.alike:
        if first.calls[name.hook] != other.calls[name.hook]:
            raise UsageError(
                f"{other.folder} and {first.folder} called {name.hook} a different number of times.",
                "Name runs of one workload.",
            )
    return pair
