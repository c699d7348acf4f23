"""Pins: their keys, their values, and the checks that they fit their hooks."""
