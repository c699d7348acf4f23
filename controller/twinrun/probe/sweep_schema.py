"""The keys of a probe that concern sweeps."""

from twinrun.yamlfile import Model


class SweepKeys(Model):
    pass
