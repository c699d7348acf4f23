"""Random number generators: their keys, and the hooks that they stand for."""
