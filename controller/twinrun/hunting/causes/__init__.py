"""Causes of variation that are not the answer of one call. Each has a file, and is named only if runs showed it."""
