"""Saves of Sword of the Stars: frames of named, untyped leaves."""
