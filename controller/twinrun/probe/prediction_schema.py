"""The keys of a probe that concern predictions."""

from twinrun.yamlfile import Model


class PredictionKeys(Model):
    pass
