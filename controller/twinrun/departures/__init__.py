"""Finds where an engine's trace leaves a capture of the original."""
