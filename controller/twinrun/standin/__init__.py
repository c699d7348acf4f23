"""The stand-in game: a small C program that behaves as the real one is known to. See docs/stand-in.md."""
