"""Puts the agent into a run's programs, and takes what it records."""
