"""The algorithms of random number generators. To add one, implement `Algorithm` in a new file and choose it here."""

from collections.abc import Mapping
from typing import Any

from twinrun.algorithms.congruential import Congruence
from twinrun.algorithms.libraries import LIBRARY_GENERATORS, LibraryLcg
from twinrun.algorithms.mt19937 import Mt19937
from twinrun.algorithms.protocol import Algorithm
from twinrun.algorithms.replaying import ReplayedAlgorithm
from twinrun.algorithms.step_language import parse_step
from twinrun.algorithms.stepping import MAX_STATE_BYTES, StateLayout, SteppedAlgorithm
from twinrun.algorithms.unknown import UnknownAlgorithm

DEFAULT_MAX_GAP = 1_000_000
HIGHEST_MAX_GAP = 100_000_000
_WORD_BITS = {"u8": 8, "u16": 16, "u32": 32, "u64": 64}


def algorithm_of(keys: Mapping[str, Any]) -> Algorithm:
    """Return the algorithm of a generator, from the keys that a probe gives it. Bad values raise `ValueError`."""
    max_gap = min(keys.get("max_gap", DEFAULT_MAX_GAP), HIGHEST_MAX_GAP)
    if "lcg" in keys:
        lcg = keys["lcg"]
        congruence = Congruence(lcg["multiplier"], lcg.get("increment", 0), lcg["modulus"])
        return SteppedAlgorithm("the probe's `lcg`", congruence.layout, congruence.step, max_gap)
    if "step" in keys:
        return user_algorithm(keys["step"]["state"], keys["step"]["next"], max_gap)
    if "algorithm" not in keys:
        return UnknownAlgorithm(keys.get("wrap"), max_gap)
    if keys["algorithm"] == "mt19937":
        return Mt19937(keys.get("word_size", 4))

    library = LIBRARY_GENERATORS[keys["algorithm"]]
    if "state" in keys and isinstance(library, LibraryLcg):
        layout, step = library.congruence.layout, library.congruence.step
        return SteppedAlgorithm(library.name, layout, step, max_gap, library.seeded, library.outputs)
    takes_objects = "object" in keys or any("object" in draw for draw in keys["draws"].values())
    return ReplayedAlgorithm(library, max_gap, per_thread=library.per_thread and not takes_objects)


def user_algorithm(state: Mapping[str, str], text: str, max_gap: int = DEFAULT_MAX_GAP) -> SteppedAlgorithm:
    """Return the algorithm of a probe's `step`. `state` has the type of each word, and `text` is the step."""
    bits = {name: _WORD_BITS[kind] for name, kind in state.items()}
    layout = StateLayout(tuple(bits.values()))
    if not bits or layout.size > MAX_STATE_BYTES:
        raise ValueError(f"a state has from 1 to {MAX_STATE_BYTES} bytes. For a larger one, name its counter")
    return SteppedAlgorithm("the probe's `step`", layout, parse_step(text, bits), max_gap)
