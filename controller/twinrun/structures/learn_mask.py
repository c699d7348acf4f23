"""Learns from runs that agree which recorded bytes are noise."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from twinrun.captures.capture import Capture
from twinrun.captures.faults import faults
from twinrun.captures.opening import Source, opened, same_layouts
from twinrun.captures.output_file import write_output
from twinrun.captures.values import Role
from twinrun.compare.files import Difference
from twinrun.errors import UsageError
from twinrun.structures.compare_walks import WalkPair
from twinrun.structures.elements import Loose
from twinrun.structures.masks import Mask, mask_text, runs_of, spelled
from twinrun.structures.walk_settings import walk_fields, walk_settings

_MEANINGS = {
    Role.UNNAMED: "no layout describes it: review",
    Role.SPARE: "not a field",
    Role.NOISE: "declared noise",
}
_WORD = 4


@dataclass(frozen=True)
class MaskResult:
    captures: tuple[Capture, ...]
    mask: Mask
    meanings: dict[str, str]
    unmasked: tuple[Difference, ...]
    """Named fields that vary although the outputs agree. No mask covers those."""
    expected_misses: float
    """How many bytes of garbage that no layout describes are likely to have matched by chance."""

    @property
    def exit_status(self) -> int:
        return int(bool(self.unmasked))

    @property
    def text(self) -> str:
        return mask_text(self.mask, self.meanings, (each.folder.name for each in self.captures))

    def as_json(self) -> dict[str, Any]:
        return {
            "captures": [str(each.folder) for each in self.captures],
            "settings": walk_settings(self.captures[0]),
            "mask": {place: list(map(spelled, runs)) for place, runs in self.mask.items()},
            "unmasked": list(map(asdict, self.unmasked)),
            "expected_misses": self.expected_misses,
        }


def mask(
    captures: Sequence[Source],
    *,
    write: Path | str | None = None,
    layouts: Path | str | None = None,
    force: bool = False,
) -> MaskResult:
    """Learn the mask. Only with `force` does `write` replace a file that is not an unchanged earlier mask."""
    runs = [opened(each, layouts, verified=True) for each in captures]
    _refuse_unless_twins(runs)
    varying: dict[str, set[int]] = defaultdict(set)
    roles: dict[str, set[Role]] = defaultdict(set)
    unmasked: dict[str, Difference] = {}
    seen: set[tuple[bytes, int, str]] = set()
    for other in runs[1:]:
        for found in _findings(runs[0], other):
            if isinstance(found, Difference):
                unmasked.setdefault(found.path, found)
                continue
            for at in found.differing:
                key = found.mask_key(role := found.roles[at])
                if (found.roles, at, key) not in seen:
                    seen.add((found.roles, at, key))
                    varying[key].update(_alike(found, at))
                    roles[key].add(Role(role))
    unnamed = sum(len(offsets) for place, offsets in varying.items() if Role.UNNAMED in roles[place])
    result = MaskResult(
        tuple(runs),
        {place: runs_of(varying[place]) for place in sorted(varying)},
        {place: ", ".join(_MEANINGS[role] for role in sorted(roles[place])) for place in varying},
        tuple(unmasked.values()),
        unnamed * (1 / 256) ** (len(runs) - 1),
    )
    if write:
        write_output(Path(write), result.text.encode(), "mask", force=force)
    return result


def _refuse_unless_twins(runs: list[Capture]) -> None:
    fix = "Name two or more runs with identical outputs, such as the pinned runs of one `check`."
    if len({each.request.id for each in runs}) < max(len(runs), 2):
        raise UsageError("A mask is learned from at least two runs, each named once.", fix)
    for each in runs:
        if not walk_fields(each):
            raise UsageError(f"{each.folder} has no walk, so there is nothing to mask.", fix)
        for fault in faults(each):
            raise UsageError(f"{each.folder} is no evidence: {fault}.", fix)
        if each.result != runs[0].result:
            raise UsageError(
                f"{each.folder} and {runs[0].folder} have different outputs, so what varies between them may matter.",
                fix,
            )


def _findings(first: Capture, other: Capture) -> Iterator[Difference | Loose]:
    pair = WalkPair(first, same_layouts(other, first))
    for hook, name in [*pair.unlike, *pair.alone]:
        raise UsageError(
            f"{other.folder} and {first.folder} did not record {hook}.{name} alike.",
            "Name runs of one probe, with the same `words` and `deep`.",
        )
    for hook in {hook for hook, _ in pair.alike if first.calls[hook] != other.calls[hook]}:
        raise UsageError(
            f"{other.folder} and {first.folder} called {hook} a different number of times.",
            "Name runs of one workload.",
        )
    yield from (found for found in pair.findings() if isinstance(found, Difference | Loose))


def _alike(loose: Loose, at: int) -> Sequence[int]:
    """The bytes that vary if this one does.

    Garbage matches by chance in one byte of 256, and a pointer's high bytes far more often. So a byte that a layout
    knows to be no data takes its word with it. One that has no name may lie beside real data, and takes nothing.
    """
    if loose.roles[at] == Role.UNNAMED:
        return [at]
    word = range(at - at % _WORD, at - at % _WORD + _WORD)
    unit = next((span for span in loose.a.noise.values() if at in span), word)
    return [each for each in unit if each < len(loose.roles) and loose.roles[each] == loose.roles[at]]
