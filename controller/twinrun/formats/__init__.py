"""Readers for the files that programs write. Each finds where two files of its format differ."""
