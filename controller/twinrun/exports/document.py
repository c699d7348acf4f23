"""The one JSON file with a run's seeds, commands, settings and hashes."""

from typing import Any

from twinrun.captures.batches import read_batches
from twinrun.captures.capture import Capture
from twinrun.compare.counter import check_counter
from twinrun.exports.origin import origin
from twinrun.exports.seeds import read_seeds, seed_list


def document(capture: Capture) -> dict[str, Any]:
    seeds, counter = read_seeds(capture), check_counter(capture)
    batches = list(read_batches(capture))
    return origin(capture) | {
        "seeds": None if seeds is None else [each.as_json() for each in seeds],
        "seed_list": None if seeds is None else seed_list(seeds),
        "turns": [each.as_json() for each in batches if not each.load_time],
        "load_time": [each.as_json() for each in batches if each.load_time],
        "counter": counter and counter.as_json(),
    }
