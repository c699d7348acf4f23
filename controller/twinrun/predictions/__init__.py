"""Tests what a probe predicted against what its runs recorded."""
