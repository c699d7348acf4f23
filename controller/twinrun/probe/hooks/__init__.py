"""Hooks and their fields: their keys, the language of expressions, and their layout for the recorder."""
