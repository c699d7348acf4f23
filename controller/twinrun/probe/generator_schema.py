"""The keys of a probe that concern generators."""

from twinrun.yamlfile import Model


class GeneratorKeys(Model):
    pass
