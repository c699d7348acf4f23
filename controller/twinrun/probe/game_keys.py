"""The schemas of a probe and of a file of layouts, extended by the keys that games add.

Importing this module looks for the installed games, so it is imported only where such a key may be met. Its models
are ordinary classes of a module, because a sweep pickles its probes.
"""

from twinrun.errors import UsageError
from twinrun.plugins import games
from twinrun.probe.schema import ProbeSpec
from twinrun.probe.structures.layouts import LayoutKeys
from twinrun.yamlfile import Model


def _models_of_games() -> list[type[Model]]:
    """Return each game's model of its keys, after checking that no key is taken twice."""
    models = []
    taken = set(ProbeSpec.model_fields)
    for game in games():
        model = game.probe_keys()
        if model is None:
            continue
        if clashing := taken.intersection(model.model_fields):
            raise UsageError(
                f"{model.__module__} adds the probe key `{min(clashing)}`, which twinrun or another game already has.",
                "Rename that key, or uninstall the package that adds it.",
            )
        taken.update(model.model_fields)
        models.append(model)
    return models


_MODELS = _models_of_games()


class ProbeWithGameKeys(*_MODELS, ProbeSpec):  # type: ignore[misc]
    """A probe, with the keys that the installed games add."""


class LayoutsWithGameKeys(*_MODELS, LayoutKeys):  # type: ignore[misc]
    """The keys that `--layouts` replaces in a capture: its layouts, and all that games add."""
