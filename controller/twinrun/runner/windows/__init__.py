"""The parts of the runner that only Windows needs."""
