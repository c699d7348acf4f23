"""The plug-in through which twinrun meets the game.

Its methods import what they need only when a capture calls for it, because the schemas are slow to import.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from twinrun.plugins import Addition, Exporter, Game
from twinrun.sots import TEXT_ENCODING

if TYPE_CHECKING:
    from twinrun.captures.capture import Capture
    from twinrun.sots.batches import CommandBatch
    from twinrun.sots.counter import CounterCheck
    from twinrun.yamlfile import Model


class SwordOfTheStars(Game):
    text_encoding = TEXT_ENCODING

    def probe_keys(self) -> "type[Model]":
        from twinrun.sots.schema import SotsKeys

        return SotsKeys

    def export_formats(self) -> Mapping[str, Exporter]:
        from twinrun.sots.seeds import ai_seed_option

        return {"ai-seed": ai_seed_option}

    def engine_values(self) -> "Mapping[str, Callable[[Capture], str]]":
        from twinrun.sots.seeds import ai_seeds

        return {"ai_seed": ai_seeds}

    def export_keys(self, capture: "Capture") -> Addition:
        from twinrun.sots.batches import read_batches
        from twinrun.sots.counter import check_counter
        from twinrun.sots.seeds import read_seeds, seed_list

        seeds, counter = read_seeds(capture), check_counter(capture)
        batches = list(read_batches(capture))
        keys = {
            "seeds": None if seeds is None else [seed.as_json() for seed in seeds],
            "seed_list": None if seeds is None else seed_list(seeds),
            "turns": [batch.as_json() for batch in batches if not batch.load_time],
            "load_time": [batch.as_json() for batch in batches if batch.load_time],
            "counter": counter.as_json() if counter else None,
        }
        if counter is None:
            return Addition(keys)
        return Addition(keys, notes=[str(counter)], exit_status=counter.exit_status)

    def show_keys(self, capture: "Capture", hooks: Sequence[str], limit: int) -> Addition:
        batches, counter = _commands_to_show(capture, hooks, limit)
        keys = {
            "batches": [batch.as_json() for batch in batches],
            "counter": counter.as_json() if counter else None,
        }
        return Addition(keys, exit_status=counter.exit_status if counter else 0)

    def show_sections(self, capture: "Capture", hooks: Sequence[str], limit: int) -> Addition:
        batches, counter = _commands_to_show(capture, hooks, limit)
        if not batches and not counter:
            return Addition()
        from twinrun.sots.view import command_sections

        sections = command_sections(batches, counter)
        return Addition(sections=sections, exit_status=counter.exit_status if counter else 0)


def _commands_to_show(
    capture: "Capture", hooks: Sequence[str], limit: int
) -> "tuple[list[CommandBatch], CounterCheck | None]":
    """Return the first batches, unless the user chose other hooks than theirs, and the check of the counter."""
    if "commands" not in capture.request.probe.declares:
        return [], None
    from twinrun.sots.batches import read_batches
    from twinrun.sots.counter import check_counter

    batches = [batch for batch in islice(read_batches(capture), limit) if not hooks or batch.hook in hooks]
    return batches, check_counter(capture)


GAME = SwordOfTheStars()
