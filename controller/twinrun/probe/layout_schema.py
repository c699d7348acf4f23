"""The keys of a probe that concern layouts."""

from twinrun.yamlfile import Model


class LayoutKeys(Model):
    pass
