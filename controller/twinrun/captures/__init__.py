"""Captures: storing, verifying and decoding them."""
