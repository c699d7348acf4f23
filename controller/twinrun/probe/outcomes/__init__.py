"""What runs are expected to show: the keys of sweeps and predictions, and of the values that both take from a run."""
