"""Reads a probe file, and resolves it into a plan for a runner.

`load.py` reads the file into the models of `schema.py`, and `plan.py` resolves those. Each sub-package is one subject
of a probe, and has both its keys and the code that resolves them.
"""
