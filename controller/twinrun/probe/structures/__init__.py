"""Structures in the program's memory: the keys of the walks that record them, and of the layouts that name their bytes."""
