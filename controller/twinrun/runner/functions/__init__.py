"""Reads where the functions of a run's modules lie, so that its capture can name addresses without the program."""
